// The dialog that changes an app's counts.

/** @import { Mesh } from "./mesh.js" */
/** @import { GroupStatus } from "../wire.js" */
import { ApiError, call } from "./api.js";
import { ChangeDialog } from "./change.js";
import { h, patch } from "./dom.js";

/**
 * The change is tied to the version whose counts the dialog shows, so it never
 * overwrites, unseen, what somebody else did meanwhile.
 * @param {string} name
 * @param {Mesh} mesh
 */
export function openScale(name, mesh) {
  const seen = mesh.plan?.app(name);
  if (!seen) return;
  let version = seen.version;
  const fields = Object.entries(seen.groups).map(([group, status]) => ({
    group,
    now: countOf(status),
    hint: h("span", { class: "quiet" }, `now ${countOf(status)}`),
    input: h("input", { value: countOf(status), required: true, autocomplete: "off", pattern: "\\s*([+\\-]?\\d+|all)\\s*", title: "A number, +N, -N or all" }),
  }));

  /**
   * Takes the app's newest counts as those that the person has seen.
   * @param {AbortSignal} signal
   */
  async function catchUp(signal) {
    const [app] = (await call("GET /v1/status", { app: [name], brief: true }, signal)).apps;
    if (!app) return;
    version = app.version;
    for (const field of fields) {
      const status = app.groups[field.group];
      const untouched = field.input.value === field.now;
      field.now = status ? countOf(status) : "gone";
      if (untouched) field.input.value = field.now;
      field.input.disabled = !status;
      patch(field.hint, `now ${field.now}`);
    }
  }

  new ChangeDialog({
    title: `Scale ${name}`,
    verb: "Scale",
    fields: h("div", { class: "counts" }, fields.map(({ group, input, hint }) => h("label", {}, h("b", {}, group), input, hint))),
    async send(options, signal) {
      const changed = fields.filter(({ input, now }) => !input.disabled && input.value.trim() !== now);
      if (changed.length === 0) throw new ApiError({ code: "invalid", message: "No count differs from the present one." });
      const groups = Object.fromEntries(changed.map(({ group, input }) => [group, input.value.trim()]));
      try {
        return await call("POST /v1/apps/{app}/scale", { app: name }, signal, { ...options, groups, if_version: version });
      } catch (error) {
        if (!(error instanceof ApiError && error.code === "conflict")) throw error;
        const old = version;
        await catchUp(signal);
        const message = `${name} changed meanwhile, from version ${old} to ${version}, so this was not applied. Check the counts and preview again.`;
        throw new ApiError({ code: "conflict", message });
      }
    },
  });
  fields[0]?.input.select();
}

/** @param {GroupStatus} group */
const countOf = (group) => (group.count_all ? "all" : String(group.desired));
