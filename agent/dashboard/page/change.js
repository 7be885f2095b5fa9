// A dialog that shows what a change would do, and only then offers to make it.

/** @import { Child } from "./dom.js" */
/** @import { ChangeResult, PlanChange } from "../wire.js" */
import { asApiError } from "./api.js";
import { h, patch, table } from "./dom.js";
import { count, number } from "./format.js";
import { badge, empty, warning } from "./parts.js";
import { troublesOf } from "./plan.js";

// The summary counts them all; the list is a sample.
const MAX_CHANGES_LISTED = 100;
// Well beyond an election and the largest plan.
const TIMEOUT_MS = 30_000;

/**
 * @typedef {object} Change
 * @property {string} title
 * @property {string} verb names the button that commits
 * @property {Child} fields
 * @property {boolean} [gradual] means that the preview is only the first of several steps
 * @property {(options: {dry_run?: boolean, brief?: boolean, request_id?: string}, signal: AbortSignal) => Promise<ChangeResult>} send
 */

export class ChangeDialog {
  #outcome = h("div", { class: "stack outcome", "aria-live": "polite" });
  #previewButton = h("button", { class: "primary", id: "preview" }, "Preview");
  #commitButton = h("button", { type: "button", class: "primary", id: "commit", hidden: true });
  #dialog = h("dialog", { "aria-labelledby": "change-title" });
  #inputs = h("fieldset");
  #request = new AbortController();
  // One id for each preview, so pressing the button again after a lost answer applies the change once.
  #requestID = "";
  #change;

  /**
   * Opens the dialog.
   * @param {Change} change
   */
  constructor(change) {
    this.#change = change;
    const cancel = h("button", { type: "button" }, "Cancel");
    const buttons = h("div", { class: "buttons" }, cancel, this.#previewButton, this.#commitButton);
    const form = h("form", { class: "stack" }, h("h2", { id: "change-title" }, change.title), this.#inputs, this.#outcome, buttons);
    patch(this.#inputs, change.fields);
    this.#commitButton.append(change.verb);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      void this.preview();
    });
    form.addEventListener("input", () => {
      this.#request.abort();
      this.#show([], false);
    });
    this.#commitButton.addEventListener("click", () => void this.#commit());
    cancel.addEventListener("click", () => this.#dialog.close());
    this.#dialog.addEventListener("close", () => this.#dialog.remove());
    this.#dialog.append(form);
    document.body.append(this.#dialog);
    this.#dialog.showModal();
  }

  /** Asks the planner what the change would do. */
  async preview() {
    this.#request.abort();
    const { signal } = (this.#request = new AbortController());
    this.#show(empty("Planning…"), false);
    try {
      const result = await this.#change.send({ dry_run: true }, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
      this.#requestID = crypto.randomUUID();
      this.#show(describe(result, this.#change.gradual ? "The first step" : "This"), true);
      this.#commitButton.focus();
    } catch (error) {
      if (!signal.aborted) this.#show(failure(asApiError(error).message), false);
    }
  }

  async #commit() {
    if (this.#inputs.disabled) return;
    this.#inputs.disabled = true;
    try {
      await this.#change.send({ request_id: this.#requestID, brief: true }, AbortSignal.timeout(TIMEOUT_MS));
      this.#dialog.close();
    } catch (error) {
      const { message, maybeCommitted } = asApiError(error);
      const doubt = maybeCommitted && warning("The change may have been made. Trying again is safe: it applies once.");
      this.#show([failure(message), doubt], maybeCommitted);
      if (!maybeCommitted) this.#previewButton.focus();
    } finally {
      this.#inputs.disabled = false;
    }
  }

  /**
   * @param {Child} outcome
   * @param {boolean} mayCommit
   */
  #show(outcome, mayCommit) {
    patch(this.#outcome, outcome);
    this.#commitButton.hidden = !mayCommit;
    this.#previewButton.hidden = mayCommit;
  }
}

/** @param {string} message */
const failure = (message) => h("p", { class: "note bad" }, message);

/**
 * @param {ChangeResult} result
 * @param {string} subject of the summary
 */
function describe({ changes, apps, nodes, notes = [], findings = [] }, subject) {
  const rows = changes.slice(0, MAX_CHANGES_LISTED).map((change, key) => ({
    key,
    cells: [badge(change.action), change.id, change.from ? `${change.from} → ${change.node}` : change.node, change.cause],
  }));
  const warnings = [
    ...apps.flatMap((app) => troublesOf(app).map((trouble) => `${app.name}: ${trouble}`)),
    ...nodes.flatMap((node) => (node.drain_blocked_by ? `${node.name}: ${node.drain_blocked_by}` : [])),
    ...findings.map((finding) => finding.message),
    ...notes,
  ];
  return [
    h("p", {}, h("b", {}, `${subject} would ${summarise(changes)}.`)),
    ...warnings.slice(0, MAX_CHANGES_LISTED).map(warning),
    rows.length > 0 && table(["Change", "Process", "Node", "Cause"], rows),
    changes.length > rows.length && empty(`And ${number(changes.length - rows.length)} more.`),
  ];
}

/** @param {PlanChange[]} changes */
function summarise(changes) {
  const parts = [...new Set(changes.map((change) => change.action))].map((action) => {
    const alike = changes.filter((change) => change.action === action);
    const nodes = new Set(alike.map((change) => change.node));
    return `${action} ${count(alike.length, "process", "processes")} ${action === "move" ? "to" : "on"} ${count(nodes.size, "node")}`;
  });
  return parts.length > 0 ? parts.join(", and ") : "start and stop nothing";
}
