// The status document, indexed for drawing.

/** @import { AppStatus, ExecutorStatus, GroupStatus, NodeStatus, Status } from "../wire.js" */
import { byName, count, memory, memoryShare, number, sum } from "./format.js";

/** @typedef {{app: string, master: boolean, executor: ExecutorStatus}} Process */

/**
 * @typedef {object} Resource
 * @property {string} title
 * @property {(holder: {cores: number, memory_mib: number, gpus?: number}) => number} of
 * @property {(amount: number) => string} amount
 * @property {(part: number, whole: number) => string} share
 */

/** @type {[Resource, Resource, Resource]} */
export const resources = [
  { title: "Cores", of: (it) => it.cores, amount: (n) => count(n, "core"), share: (part, whole) => `${number(part)} / ${count(whole, "core")}` },
  { title: "Memory", of: (it) => it.memory_mib, amount: memory, share: memoryShare },
  { title: "GPUs", of: (it) => it.gpus ?? 0, amount: (n) => count(n, "GPU"), share: (part, whole) => `${number(part)} / ${count(whole, "GPU")}` },
];

// The number of .colour-N classes in picture.css.
const COLOURS = 12;

/**
 * Each app keeps its number while the page is open. The lowest free one is
 * given out, so no two apps look alike until there are more than COLOURS.
 * @type {Map<string, number>}
 */
const appNumbers = new Map();

/** @param {string} app */
export const appNumber = (app) => appNumbers.get(app) ?? 0;

/** @param {string} app */
export const colourOf = (app) => `colour-${appNumber(app) % COLOURS}`;

export class Plan {
  /** @type {Map<string, Process[]>} */
  #byNode = new Map();

  /** @param {Status} status */
  constructor(status) {
    this.status = status;
    this.nodes = status.nodes.toSorted((a, b) => byName(a.name, b.name));
    this.apps = status.apps.toSorted((a, b) => byName(a.name, b.name));
    numberApps(this.apps.map((app) => app.name));
    for (const process of this.apps.flatMap(processesOf)) {
      const neighbours = this.#byNode.get(process.executor.node);
      if (neighbours) neighbours.push(process);
      else this.#byNode.set(process.executor.node, [process]);
    }
  }

  /** @param {string} node */
  processesOn(node) {
    return this.#byNode.get(node) ?? [];
  }

  /** @param {string} name */
  app(name) {
    return this.apps.find((app) => app.name === name);
  }

  /** @param {string} name */
  node(name) {
    return this.nodes.find((node) => node.name === name);
  }

  /** @param {NodeStatus} node */
  roleOf(node) {
    if (node.name === this.status.leader) return "leader";
    return node.voter ? "voter" : "";
  }
}

/**
 * @param {AppStatus} app
 * @returns {Process[]}
 */
export function processesOf(app) {
  const executors = app.executors.map((executor) => ({ app: app.name, master: false, executor }));
  return app.master ? [{ app: app.name, master: true, executor: app.master }, ...executors] : executors;
}

/**
 * The plan frees a process's room as soon as it is told to stop.
 * @param {Process} process
 */
export const holdsRoom = ({ executor }) => !["stopping", "done", "failed"].includes(executor.state);

/** @param {NodeStatus} node */
export const stateOf = (node) => (node.unreachable && node.status !== "down" ? "unreachable" : node.status);

/** @param {GroupStatus} group */
export const waitingIn = (group) => Math.max(0, group.desired - group.placed - (group.done ?? 0) - (group.failed ?? 0));

/** @param {AppStatus[]} apps */
export function countExecutors(apps) {
  const groups = apps.flatMap((app) => Object.values(app.groups));
  return {
    desired: sum(groups, (group) => group.desired),
    running: sum(groups, (group) => group.running),
    failed: sum(groups, (group) => group.failed ?? 0),
    waiting: sum(groups, waitingIn),
  };
}

/**
 * Lists all that keeps an app from running as asked.
 * @param {AppStatus} app
 */
export function troublesOf(app) {
  const groups = Object.entries(app.groups);
  const ofGroups = groups.flatMap(([name, group]) =>
    [group.pending_reason, group.update_halted, group.autoscale_error].map((reason) => reason && (groups.length > 1 ? `${name}: ${reason}` : reason)),
  );
  const ofMaster = app.master_pending_reason && `master: ${app.master_pending_reason}`;
  return [ofMaster, ...ofGroups, ...(app.warnings ?? [])].flatMap((trouble) => trouble || []);
}

/** @param {string[]} names */
function numberApps(names) {
  const present = new Set(names);
  for (const name of appNumbers.keys()) {
    if (!present.has(name)) appNumbers.delete(name);
  }
  const taken = new Set(appNumbers.values());
  let free = 0;
  for (const name of names.filter((name) => !appNumbers.has(name))) {
    while (taken.has(free)) free++;
    appNumbers.set(name, free++);
  }
}
