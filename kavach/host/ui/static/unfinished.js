// The view of one agent's unfinished events, where an operator finds any of them to cancel it.

import { query } from "./address.js";
import { cancelControl } from "./cancel.js";
import { code, empty, h, heading, pill, redraw } from "./dom.js";
import { listing, pageLink } from "./listing.js";
import { moment, sentence } from "./words.js";

const TONES = { running: "running", waiting: "waiting", paused: "waiting", cancelling: "stopped" };
const STATES = { aside: "set aside" };

export function unfinished(agent, you) {
  const name = `agents/${encodeURIComponent(agent)}`;
  const results = h(".stack.unfinished"), pager = h(".pager");
  const rows = new Map();
  const list = listing(`${name}/events`, results, draw);

  /** An event that someone is cancelling here keeps its row, which is where they learn how that went. */
  function draw({ events, next }, isNew) {
    const listed = new Map(events.map((event) => [event.id, event]));
    for (const [id, row] of rows) {
      if (!listed.has(id) && (isNew || !row.cancel.isInUse())) rows.delete(id);
    }
    for (const { id } of events) {
      if (!rows.has(id)) rows.set(id, eventRow(id, you));
    }
    rows.forEach((row, id) => row.update(listed.get(id)));
    const ids = [...rows.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
    redraw(results, [ids, query()], () => (ids.length ? ids.map((id) => rows.get(id).element) : nothing()));
    redraw(pager, [next, query()], () => [
      query().after && pageLink(name, "Oldest", {}),
      next && pageLink(name, "Next", { after: next }),
    ]);
  }

  async function update(frame) {
    const inUse = [...rows.values()].filter((row) => row.cancel.isInUse());
    const [problems] = await Promise.all([list.update(), ...inUse.map((row) => row.cancel.update(frame))]);
    return problems;
  }

  const element = h("",
    h("a.back", { href: "#agents" }, "← Agents"),
    heading(agent, "Its unfinished events, the oldest first."),
    h(".filters", list.searchBox("Search by id or arguments")),
    results,
    pager);
  return { element, title: agent, update, leave: list.leave };
}

function nothing() {
  if (query().q) return empty("Nothing found", "Without a timeline, only the start of a long argument is searched.");
  return empty("Nothing unfinished", query().after ? "There is none past the pages before." : "Every event has ended.");
}

function drawWhy({ state, why, requests }) {
  const links = requests.map((id) => [" ", h("a", { href: `#inbox/${id}`, "data-key": id }, id)]);
  const isExplained = links.length > 0 && state === "waiting";
  return h("p.faint", why && !isExplained && `${sentence(why)} `, links.length > 0 && ["Waits for an answer:", links]);
}

function eventRow(id, you) {
  const facts = h(".agent-facts"), cancel = cancelControl(id);
  let known;

  /** With no `event`, it has left this page of the list. */
  function update(event) {
    known = event ?? { ...known, state: null };
    if (event && you.operates) cancel.offer();
    redraw(facts, known, () => [
      h(".split",
        h("p", h("a", { href: `#events/${id}`, "data-key": id }, id), " ", h("time", moment(known.began))),
        known.state && pill(TONES[known.state] ?? "failed", STATES[known.state] ?? known.state)),
      h("p", code(known.call)),
      known.state && drawWhy(known),
    ]);
  }

  return { element: h("section.card.agent", { "aria-label": id }, facts, cancel.element), cancel, update };
}
