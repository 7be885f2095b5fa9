// Follows the output of an app, or of one of its processes.

/** @import { View } from "./parts.js" */
/** @import { LogLine } from "../wire.js" */
import { asApiError, stream } from "./api.js";
import { h, patch } from "./dom.js";
import { href } from "./parts.js";

// Older lines are dropped, so a noisy app cannot slow the page.
const MAX_LINES = 2000;
// A line may be megabytes long; `covey logs` shows the whole of it.
const MAX_LINE_LETTERS = 2000;
// How near the end a reader must be for the view to keep following.
const FOLLOW_MARGIN_PX = 40;

/**
 * @param {string} app
 * @param {string | null} executor
 * @returns {View}
 */
export function logsTab(app, executor) {
  const output = h("div", { class: "log", role: "log", "aria-live": "off", "aria-label": "Output", tabindex: 0 });
  const state = h("span", { class: "quiet", role: "status" });
  const again = h("button", { type: "button", hidden: true }, "Follow again");
  const subject = executor ? [h("b", {}, executor), h("a", { href: href({ app, tab: "logs" }) }, "Show all processes")] : h("b", {}, "All processes");
  let closing = new AbortController();
  /** @type {LogLine[]} */
  let undrawn = [];
  let tail = 0;

  function draw() {
    const following = output.scrollHeight - output.scrollTop - output.clientHeight < FOLLOW_MARGIN_PX;
    output.append(...undrawn.map(drawLine));
    undrawn = [];
    for (let surplus = output.childElementCount - MAX_LINES; surplus > 0; surplus--) output.firstElementChild?.remove();
    if (following) output.scrollTop = output.scrollHeight;
  }

  async function follow() {
    const { signal } = (closing = new AbortController());
    undrawn = [];
    output.replaceChildren();
    again.hidden = true;
    patch(state, "following");
    try {
      for await (const lines of stream("GET /v1/logs", { target: executor ?? app, tail, follow: true }, signal)) {
        if (undrawn.length === 0) requestAnimationFrame(draw);
        undrawn = undrawn.concat(lines).slice(-MAX_LINES);
      }
      patch(state, "The output has ended.");
    } catch (error) {
      if (signal.aborted) return;
      patch(state, `Stopped: ${asApiError(error).message}`);
    }
    again.hidden = false;
  }

  again.addEventListener("click", () => {
    output.focus();
    void follow();
  });
  return {
    element: h("div", {}, h("div", { class: "controls" }, subject, h("div", { class: "pager" }, state, again)), output),
    close() {
      closing.abort();
      tail = 0;
    },
    update(plan) {
      if (tail > 0) return;
      // The tail counts for each process, so they share what the view can hold.
      const processes = executor ? 1 : (plan.app(app)?.executors.length ?? 0) + 1;
      tail = Math.max(1, Math.floor(MAX_LINES / processes));
      void follow();
    },
  };
}

/** @param {LogLine} line */
function drawLine({ id, text, notice }) {
  const plain = text.slice(0, MAX_LINE_LETTERS).replace(/\x1b\[[0-9;]*m/g, ""); // a terminal's colours
  return h("div", { class: notice && "attention" }, h("span", { class: "quiet" }, id), h("span", {}, plain, text.length > MAX_LINE_LETTERS && "…"));
}
