// The list of the requests that wait, the most urgent first.
//
// A row stays where it was drawn until the reader asks for a fresh list, so none slides under a finger about to tap.
// One that no longer waits says so in its place. One that belongs further up is announced in the bar above the rows.

import { query } from "./address.js";
import { isSoon } from "./deadline.js";
import { empty, fill, h, heading, redraw } from "./dom.js";
import { addressOf, rememberList, rememberOpened } from "./inbox-place.js";
import { requestRow } from "./inbox-row.js";
import { listing, pageLink, range } from "./listing.js";
import { number } from "./words.js";

const PAGE = 50, URGENT_MS = 3_600_000;
const KINDS = [["approval", "Approvals"], ["review", "Reviews"], ["doubt", "Calls in doubt"]];

export function inbox(you) {
  const rows = new Map(); // by id, in their order on the screen
  const known = { role: new Set(), agent: new Set() };
  const tally = h("p", { role: "status" }), urgent = h("span"), fresh = h("span");
  const list = h("ol.card", { "aria-label": "Requests", hidden: true }), rest = h(""), pager = h(".pager");
  const bar = h(".inbox-bar", tally, urgent, fresh), results = h(".results", bar, list, rest, pager);
  const source = listing("inbox", results, draw, (isNew) => ({ shown: isNew ? "" : [...rows.keys()].join(" ") }));
  const choices = {
    kind: source.choice("kind", "Kind", "All kinds"),
    role: source.choice("role", "Role", "All roles"),
    agent: source.choice("agent", "Agent", "All agents"),
  };
  choices.kind.offer(KINDS);

  function draw(reply, isNew) {
    rememberList();
    if (isNew) {
      rows.clear();
      fill(list);
    }
    if (rows.size === 0 || !pager.hasChildNodes()) reply.requests.filter(isAtTheEnd).forEach(append);
    const waiting = updateRows(reply);
    const others = reply.requests.filter(({ id }) => !rows.has(id));
    const unseen = others.filter((request) => !isAtTheEnd(request));
    list.hidden = rows.size === 0;
    drawBar(reply, waiting, unseen);
    drawPager(reply, reply.count > reply.passed + waiting.length + unseen.length);
    redraw(rest, [rows.size, reply.count, reply.problems, query()], () => rows.size === 0 && nothing(reply, you));
    offerChoices(reply);
  }

  const lastPosition = () => [...rows.values()].at(-1)?.position ?? "";
  const isAtTheEnd = ({ position }) => position > lastPosition();

  function append(request) {
    if (rows.size === PAGE || rows.has(request.id)) return;
    const row = requestRow(request, () => rememberOpened(request));
    rows.set(request.id, row);
    list.append(row.element);
  }

  /** Gives the requests on the screen that still wait. One whose store cannot be read may or may not. */
  function updateRows({ requests, moved, problems }) {
    const latest = new Map([...requests, ...moved].map((request) => [request.id, request]));
    for (const [id, row] of rows) {
      if (latest.has(id)) row.update(latest.get(id));
      else row.end(problems.length ? "Not known" : "No longer waits");
    }
    return [...latest.values()].filter(({ id }) => rows.has(id));
  }

  function drawBar(reply, waiting, unseen) {
    const words = counted(reply, waiting.length, rows.size, unseen.length);
    redraw(tally, words, () => words);
    const other = reply.urgent && reply.urgent.left < URGENT_MS && !rows.has(reply.urgent.id) && reply.urgent;
    redraw(urgent, other && [other.id, minutesIn(other.left)], () => other && urgentLink(other));
    const hasMoved = ({ id, position }) => rows.get(id).position !== position; // as when its agent is paused
    const isStale = waiting.length < rows.size || waiting.some(hasMoved);
    const news = unseen.length === PAGE ? `${PAGE}+` : unseen.length;
    redraw(fresh, [news, isStale], () => {
      const attributes = { onclick: showFresh, "data-key": "fresh" };
      return news ? h("button.main", attributes, `Show ${news} new`) : isStale && h("button", attributes, "Refresh");
    });
  }

  function showFresh() {
    scrollTo(0, 0);
    source.reload();
  }

  function drawPager({ passed, previous }, hasMore) {
    const next = hasMore && rows.size > 0 && lastPosition();
    redraw(pager, [passed > 0, previous, next, query()], () => [
      passed > 0 && pageLink("inbox", "Previous", { after: previous }),
      next && pageLink("inbox", "Next", { after: next }),
    ]);
  }

  function offerChoices({ requests, roles, agents }) {
    for (const [name, given] of [["role", roles], ["agent", agents]]) {
      for (const value of [...given, ...requests.map((request) => request[name])]) known[name].add(value);
      choices[name].offer([...known[name]].sort().map((value) => [value, value]));
    }
  }

  const selects = Object.values(choices).map(({ element }) => element);
  const filters = h(".filters", { role: "search" }, source.searchBox("Search requests"), selects);
  return { element: h(".inbox", heading("Inbox"), filters, results), update: source.update, leave: source.leave };
}

const minutesIn = (ms) => Math.floor(ms / 60_000);

/** Leads to a request that is not on the screen, and whose time is short. */
function urgentLink({ id, left }) {
  const words = minutesIn(left) ? `One ends in ${minutesIn(left)} min` : "One is about to end";
  return h(isSoon(left) ? "a.soon" : "a", { href: addressOf(id), "data-key": "urgent" }, words);
}

/** How many wait, and which of them are on the screen. */
function counted({ count, passed, problems }, waiting, drawn, unseen) {
  if (problems.length) return count ? `At least ${number(count)}` : "";
  if (unseen) return `${number(waiting)} of ${number(count)}`;
  if (waiting) return range(passed, waiting, count);
  if (count) return `${number(count)} on other pages`;
  return drawn ? "None left" : "";
}

/** Says why there is no row. */
function nothing({ count, problems }, you) {
  if (problems.length) {
    return h(".note.failed", h("h2", "The inbox cannot be read"), h("p", "Requests may be waiting in it."));
  }
  if (count) return empty("Nothing on this page", "The requests that still wait are on earlier pages.");
  const { q, role, agent, kind } = query();
  if (q || role || agent || kind) return empty("No request matches", h("a", { href: "#inbox" }, "Show all requests"));
  const whose = you.roles && !you.watches ? ` for ${you.roles.join(" or ")}` : "";
  return empty("Nothing is waiting", `A request${whose} shows here as soon as an agent makes it.`);
}
