// The list of timelines, with its search, filters and pages.

import { link, query } from "./address.js";
import { code, empty, h, heading, redraw } from "./dom.js";
import { statePill, STATES } from "./event-state.js";
import { listing, pageLink } from "./listing.js";
import { cost, moment, number, span } from "./words.js";

const REST = 10, LONGEST_REST_MS = 10_000; // a search that is slow is asked for less often
const STEP_FIELDS = { shown: "Call", name: "Call", tools: "Tool call", arguments: "Tool call", text: "Instructions" };
const STATE_CHOICES = Object.entries(STATES).map(([state, words]) => [state, capitalized(words)]);

function capitalized(words) {
  return words[0].toUpperCase() + words.slice(1).replaceAll("_", " ");
}

/** The view `#events`. */
export function events() {
  const rows = h("ol.card.event-rows", { "aria-label": "Events", hidden: true });
  const status = h("", { role: "status" }), foot = h("");
  const results = h("", rows, status, foot);
  const list = listing("events", results, draw);
  const state = list.choice("state", "State", "Any state"), agent = list.choice("agent", "Agent", "All agents");
  let latest = null, restUntil = 0;

  function draw(reply, isNew) {
    latest = reply;
    if (isNew) restUntil = 0;
    agent.offer(reply.agents.map((name) => [name, name]));
    drawRows(rows, reply.events);
    const { events: _, now: __, ...facts } = reply;
    const shape = [facts, reply.events.length > 0, query()];
    redraw(status, shape, () => verdict(reply));
    redraw(foot, shape, () => [pager(reply), keptNote(reply)]);
  }

  async function update() {
    const began = performance.now();
    if (began < restUntil && !latest.searched_to && !results.hasAttribute("aria-busy")) return latest.problems;
    const problems = await list.update();
    const isCostly = latest && (query().q || query().state);
    restUntil = isCostly ? began + Math.min(REST * (performance.now() - began), LONGEST_REST_MS) : 0;
    return problems;
  }

  state.offer(STATE_CHOICES);
  const search = list.searchBox("Search for an id or any text");
  const filters = h(".filters", { role: "search" }, search, state.element, agent.element);
  const element = h("", heading("Timelines", "What each event did, the newest first."), filters, results);
  return { element, title: "Timelines", update, leave: list.leave };
}

/** A row that has not changed is left alone, so it keeps its focus and selection. */
function drawRows(list, events) {
  const names = new Set(events.map((event) => event.name));
  for (const item of [...list.children]) {
    if (!names.has(item.dataset.name)) item.remove();
  }
  events.forEach((event, at) => {
    if (list.children[at]?.dataset.name !== event.name) {
      list.insertBefore(h("li", { "data-name": event.name }), list.children[at] ?? null);
    }
    redraw(list.children[at], event, () => row(event));
  });
  while (list.children.length > events.length) list.lastChild.remove();
  list.hidden = !events.length;
}

function row(event) {
  const isTimed = event.ended !== null && ["done", "failed"].includes(event.state);
  const price = (event.tokens || event.unpriced) && `cost ${cost(event)}`;
  const facts = [isTimed && span(event.ended - event.began), price].filter(Boolean);
  return h("a.event-row", { href: link(`events/${event.name}`), "data-key": event.name },
    h("b", event.name), statePill(event.state), h("span.sent", code(event.shown)),
    h("span.sums", facts.join(" · ")), h("time", moment(event.began)),
    event.match && event.match.part !== "id" && snippet(event.match));
}

function snippet({ part, name, before, found, after }) {
  const inStep = STEP_FIELDS[name] ?? capitalized(name || "step");
  const where = { argument: name, sent: "Sent", outcome: "Outcome", step: inStep }[part];
  return h("span.snippet", h("small", `${where}: `), h("bdi", before, h("mark", found), after));
}

/** What is to be said of a list that is empty or unfinished. It says nothing of a store that could not be read. */
function verdict({ events, searched_to: searchedTo, history, trimmed, problems }) {
  const { q, state, agent, before } = query();
  if (searchedTo) return h("p.note.running", `Still searching. It has come back to ${moment(searchedTo)}.`);
  if (events.length || problems.length) return null;
  if (!history) return empty("Timelines are off", h("code", "kavach.toml"), " has ", h("code", "history = 0"), ".");
  if (q || state || agent) return empty(before ? "No older timeline matches" : "No timeline matches");
  if (before) return empty("No older timeline is kept");
  if (trimmed) return empty("Your timelines are no longer kept", "Newer events have taken their place.");
  return empty("No timeline to show", "An event that you may see shows here as it begins.");
}

function pager({ older }) {
  const newest = query().before && pageLink("events", "Newest", {});
  const links = [newest, older && pageLink("events", "Older", { before: older })];
  return links.some(Boolean) && h("nav.pager", { "aria-label": "Pages" }, links);
}

function keptNote({ history, trimmed }) {
  const last = history === 1 ? "its last ended event" : `its last ${number(history)} ended events`;
  const rule = `Each agent keeps the timelines of ${last}, whoever sent them, and of all that are not over.`;
  const gone = trimmed && ` Some that began up to ${moment(trimmed)} have been removed, and no search finds them.`;
  return history > 0 && h("p.faint.kept-note", rule, gone);
}
