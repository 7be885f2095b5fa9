// The first page: totals, the packing picture, the apps and the latest events.

/** @import { View } from "./parts.js" */
/** @import { Plan } from "./plan.js" */
/** @import { AppStatus, NodeStatus } from "../wire.js" */
import { h, patch } from "./dom.js";
import { eventList } from "./events.js";
import { count, number } from "./format.js";
import { empty, figure, href, search, searchBox, swatch, usageFigures } from "./parts.js";
import { Picture } from "./picture.js";
import { countExecutors, resources, stateOf, troublesOf } from "./plan.js";

const GROUP_LABELS = ["zone", "pool", "rack", "instance-type"];
// The list stands beside the picture; the filter finds the rest.
const MAX_APPS_LISTED = 100;
const LATEST_EVENTS = 5;

/**
 * @param {() => void} redraw asks for another update
 * @returns {View & {focus: () => void}}
 */
export function overview(redraw) {
  const picture = new Picture();
  const radios = resources.map((_, i) => h("input", { type: "radio", name: "resource", checked: i === 0 }));
  const grouping = h("select", {}, GROUP_LABELS.map((label) => h("option", {}, label)), h("option", { value: "" }, "nothing"));
  const filter = searchBox("Filter by node, label or app");
  const controls = h(
    "div",
    { class: "controls" },
    h("div", { class: "choice", role: "radiogroup", "aria-label": "Resource" }, resources.map(({ title }, i) => h("label", {}, radios[i], title))),
    h("label", { class: "field" }, "Group by", grouping),
    filter,
  );
  const [figures, nothing, apps, events] = [h("div", { class: "figures" }), h("div"), h("div", { class: "apps" }), h("div")];
  const element = h(
    "div",
    {},
    h("h1", { class: "unseen" }, "Packing plan"),
    figures,
    h(
      "div",
      { class: "columns" },
      h("div", { class: "card" }, controls, picture.element, nothing, legend()),
      h("aside", {}, h("section", { class: "card" }, h("h2", {}, "Apps"), apps), h("section", { class: "card" }, h("h2", {}, "Latest events"), events)),
    ),
  );

  let groupingChosen = false;
  grouping.addEventListener("input", () => (groupingChosen = true));
  controls.addEventListener("input", redraw);
  for (const type of ["pointerover", "focusin"]) {
    apps.addEventListener(type, ({ target }) => picture.spotlight((target instanceof Element && target.closest("a")?.dataset.key) || undefined));
  }
  for (const type of ["pointerleave", "focusout"]) apps.addEventListener(type, () => picture.spotlight(undefined));

  return {
    element,
    focus: () => picture.focus(),
    close: () => picture.spotlight(undefined),
    update(plan, mesh) {
      if (!groupingChosen) grouping.value = GROUP_LABELS.find((label) => plan.nodes.some((node) => node.labels[label])) ?? "";
      const nodes = search(filter, plan.nodes, (node) => searchText(plan, node));
      picture.draw(plan, nodes, resources.find((_, i) => radios[i]?.checked) ?? resources[0], grouping.value);
      patch(nothing, nodes.length === 0 && empty("No node matches."));
      patch(figures, nodesFigure(plan), executorsFigure(plan), usageFigures(plan.nodes.filter((node) => node.status !== "down")));
      const named = search(filter, plan.apps, (app) => app.name);
      patch(apps, appList(named.length > 0 ? named : plan.apps));
      patch(events, eventList(mesh.events.slice(0, LATEST_EVENTS)));
    },
  };
}

/**
 * @param {Plan} plan
 * @param {NodeStatus} node
 */
function searchText(plan, node) {
  const labels = Object.entries(node.labels).map(([key, value]) => `${key}=${value}`);
  return [node.name, stateOf(node), plan.roleOf(node), ...labels, ...plan.processesOn(node.name).map((process) => process.app)].join(" ");
}

/** @param {Plan} plan */
function nodesFigure({ nodes }) {
  const inState = (/** @type {string} */ state) => nodes.filter((node) => stateOf(node) === state).length;
  const others = ["down", "unreachable", "draining", "drained"].filter(inState).map((state) => `${number(inState(state))} ${state}`);
  return figure("Nodes ready", `${number(inState("ready"))} / ${number(nodes.length)}`, attention(others) || "all ready");
}

/** @param {Plan} plan */
function executorsFigure({ apps }) {
  const { running, desired, waiting, failed } = countExecutors(apps);
  const others = [waiting > 0 && `${number(waiting)} waiting`, failed > 0 && `${number(failed)} failed`].flatMap((text) => text || []);
  return figure("Executors running", `${number(running)} / ${number(desired)}`, attention(others) || `in ${count(apps.length, "app")}`);
}

/** @param {string[]} facts */
const attention = (facts) => facts.length > 0 && h("span", { class: "attention" }, facts.join(", "));

/** @param {AppStatus[]} apps */
function appList(apps) {
  if (apps.length === 0) return empty("No apps yet. Start one with ", h("code", {}, "covey run"), " or ", h("code", {}, "covey apply"), ".");
  const rows = apps.slice(0, MAX_APPS_LISTED).map((app) => {
    const { running, desired } = countExecutors([app]);
    const [trouble] = troublesOf(app);
    return h(
      "a",
      { href: href({ app: app.name }), "data-key": app.name },
      swatch(app.name),
      h("b", {}, app.name),
      h("span", { class: "quiet" }, app.finished ? "finished" : `${number(running)} / ${number(desired)}`),
      trouble && h("small", { class: "attention" }, trouble),
    );
  });
  return [...rows, apps.length > rows.length && empty(`And ${number(apps.length - rows.length)} more. Filter by name to find one.`)];
}

function legend() {
  const entry = (/** @type {string} */ mark, /** @type {string} */ meaning) => h("span", {}, h("i", { class: mark }), meaning);
  return h(
    "p",
    { class: "legend" },
    entry("role leader", "leader"),
    entry("role voter", "voter"),
    entry("sample master", "master"),
    entry("sample", "executor"),
    entry("sample idle", "not running"),
    entry("sample free", "free"),
  );
}
