// What changed, when, and who asked.

/** @import { View } from "./parts.js" */
/** @import { Event } from "../wire.js" */
import { h, patch, table } from "./dom.js";
import { time } from "./format.js";
import { appLink, empty, nodeLink, search, searchBox } from "./parts.js";

/**
 * @param {() => void} redraw
 * @returns {View}
 */
export function eventsPage(redraw) {
  const [filter, list] = [searchBox("Filter events"), h("div")];
  filter.addEventListener("input", redraw);
  return {
    element: h("div", {}, h("div", { class: "title" }, h("h1", {}, "Events")), h("div", { class: "card" }, h("div", { class: "controls" }, filter), list)),
    update(_, { events }) {
      patch(list, eventTable(search(filter, events, (event) => [event.kind, event.actor, event.app, event.node, event.message].join(" "))));
    },
  };
}

/** @param {Event[]} events */
export function eventTable(events) {
  if (events.length === 0) return empty("No events.");
  const rows = events.map((event) => ({
    key: event.sequence,
    cells: [moment(event), event.kind, event.app && appLink(event.app), event.node && nodeLink(event.node), event.actor, h("span", { class: "prose" }, event.message)],
  }));
  return table(["Time", "Kind", "App", "Node", "By", "What happened"], rows);
}

/**
 * The short form, for a narrow column.
 * @param {Event[]} events
 */
export function eventList(events) {
  if (events.length === 0) return empty("No events.");
  return h("ol", { class: "events" }, events.map((event) => h("li", { "data-key": event.sequence }, moment(event), h("span", {}, event.message))));
}

/** @param {Event} event */
const moment = (event) => h("time", { class: "quiet", datetime: event.time }, time(event.time));
