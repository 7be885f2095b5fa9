// Keeps the page's copy of the mesh up to date, and knows when it is not.

/** @import { AgentInfo, Event, Status } from "../wire.js" */
import { ApiError, asApiError, call, stream } from "./api.js";
import { Plan } from "./plan.js";

// A host that loses power closes no stream, so the agent is asked this often whether it is there.
const PROBE_EVERY_MS = 2000;
// Long enough for a busy agent, short enough that nobody acts on an old picture.
const PROBE_TIMEOUT_MS = 5000;
const RETRY_AFTER_MS = 500;
// More than anyone scrolls through, and few enough to draw at once.
const MAX_EVENTS = 500;

export class Mesh {
  /** @type {Plan | undefined} */
  plan;
  /** @type {AgentInfo | undefined} */
  agent;
  /** @type {Event[]} newest first */
  events = [];
  /** @type {{reason: string, since: Date} | undefined} */
  lost;
  #changed;

  /** @param {() => void} changed is called after each change */
  constructor(changed) {
    this.#changed = changed;
  }

  /** Says why changes cannot be made, or is empty if they can. */
  get readOnly() {
    if (this.lost || this.plan?.status.stale) return "The mesh is out of reach";
    return this.agent?.caller === "viewer" ? "A viewer's token cannot change the mesh" : "";
  }

  /**
   * Follows the mesh until signal ends, through any loss.
   * @param {AbortSignal} signal
   */
  async follow(signal) {
    while (!signal.aborted) {
      const attempt = new AbortController();
      const error = await this.#connect(AbortSignal.any([signal, attempt.signal])).catch(asApiError);
      attempt.abort();
      if (signal.aborted) return;
      this.lost = { reason: error.message, since: this.lost?.since ?? new Date() };
      this.#changed();
      if (!this.plan) await this.#takeLastKnown(signal);
      await pause(RETRY_AFTER_MS);
    }
  }

  /** @param {AbortSignal} signal */
  async #connect(signal) {
    await call("GET /v1/health", {}, soon(signal));
    this.agent = await call("GET /v1/agent", {}, soon(signal));
    await Promise.race([this.#watchStatus(signal), this.#watchEvents(signal), probe(signal)]);
    return new ApiError({ code: "unavailable", message: "the agent ended the stream" });
  }

  /** @param {AbortSignal} signal */
  async #watchStatus(signal) {
    for await (const batch of stream("GET /v1/status/watch", {}, signal)) {
      this.lost = undefined;
      this.#take(batch.at(-1));
    }
  }

  /** @param {AbortSignal} signal */
  async #watchEvents(signal) {
    /** @type {Event[]} */
    let events = [];
    for await (const batch of stream("GET /v1/events", { follow: true }, signal)) {
      this.events = events = [...batch.reverse(), ...events].slice(0, MAX_EVENTS);
      this.#changed();
    }
  }

  /**
   * Without a leader, an old picture under the banner tells more than an empty page.
   * @param {AbortSignal} signal
   */
  async #takeLastKnown(signal) {
    this.#take(await call("GET /v1/status", { stale: true }, soon(signal)).catch(() => undefined));
  }

  /** @param {Status | undefined} status */
  #take(status) {
    if (!status) return;
    this.plan = new Plan(status);
    this.#changed();
  }
}

/**
 * Throws once the agent, or its leader, is gone.
 * @param {AbortSignal} signal
 */
async function probe(signal) {
  for (;;) {
    await pause(PROBE_EVERY_MS);
    await call("GET /v1/health", {}, soon(signal));
  }
}

/** @param {AbortSignal} signal */
const soon = (signal) => AbortSignal.any([signal, AbortSignal.timeout(PROBE_TIMEOUT_MS)]);

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
