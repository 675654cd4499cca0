// How full each limit is, with a search for any key, and the spend on models around it.

import { link, query } from "./address.js";
import { empty, h, heading, redraw } from "./dom.js";
import { listing, pageLink, range } from "./listing.js";
import { spend } from "./spend.js";
import { number } from "./words.js";

/** The view `#limits`. With the filter `limit` it has that limit alone, a page of its totals at a time. */
export function limits() {
  const isAlone = Boolean(query().limit);
  const cards = h(isAlone ? "" : ".limit-cards"), foot = h(""), age = h("");
  const results = h("", age, cards, foot);
  const list = listing("limits", results, draw);
  const filters = h(".filters", { role: "search", hidden: true }, list.searchBox("Search for a key"));
  const spent = isAlone ? null : spend();

  function draw(reply) {
    filters.hidden = !reply.has_keys && !query().q;
    redraw(age, reply.as_of, () => reply.as_of && asOf(reply.as_of));
    while (cards.children.length > reply.limits.length) cards.lastChild.remove();
    reply.limits.forEach((limit, at) => {
      const card = cards.children[at] ?? cards.appendChild(h("section.card.limit"));
      redraw(card, [limit, query().q], () => limitCard(limit, reply));
    });
    const counts = reply.limits.map((limit) => limit.count);
    const shape = [counts, reply.problems, reply.start, query().q];
    redraw(foot, shape, () => (counts.length ? isAlone && pager(reply) : noLimit(reply)));
  }

  async function update(frame) {
    const problems = await Promise.all([list.update(), spent?.update(frame.now) ?? []]);
    return [...new Set(problems.flat())];
  }

  const back = isAlone && h("a.back", { href: link("limits", { q: query().q }) }, "← All limits");
  const title = heading("Limits", "How much of each limit is used now.");
  const element = h("", back, title, spent?.today, filters, results, spent?.chart);
  return { element, title: "Limits", update, leave: list.leave };
}

function asOf(ms) {
  const time = new Date(ms).toLocaleTimeString();
  return h("p.faint.as-of", `These totals are from ${time}. With so many, they are added up less often.`);
}

function noLimit({ problems, has_program: hasProgram }) {
  if (problems.length) return null;
  if (!hasProgram) return empty("The limits are not known", "Start the page in a project that passes its check.");
  if (query().limit) return empty("No such limit", "The program has none that fits this address.");
  if (query().q) return empty("No limit has keys", "Only a limit with ", h("code", "by"), " has a total for each.");
  return empty("No totals", "No agent here has a limit that adds up calls.");
}

function limitCard(limit, reply) {
  const head = [h("h2", limit.target, h("small", ` in ${limit.agent}`)), h("code.faint", limit.rule)];
  if (!limit.is_stored) return [head, h("p.faint", "Its totals are kept only in memory, so they cannot be shown.")];
  const isBrief = !query().limit, hasMore = isBrief && limit.count > limit.totals.length;
  return [
    head,
    limit.unused && !reply.start ? unused(limit) : !limit.count && h("p.faint", noTotal(limit)),
    limit.totals.map((total) => gauge(limit, total)),
    limit.bound === null && h("p.faint", "Its bound is worked out at each call."),
    hasMore && h("p", allLink(limit)),
  ];
}

function unused(limit) {
  const none = limit.is_held ? "Nothing in flight for " : "Nothing used by ";
  const key = h("code", h("bdi", limit.unused));
  if (limit.count) return h("p.faint", none, "exactly ", key, ". These keys are like it:");
  return h("p.note.done", none, key, ".");
}

function noTotal(limit) {
  if (query().q) return "No total has such a key.";
  if (limit.counts_events) return "No unfinished event has used any.";
  return limit.is_held ? "Nothing is in flight." : "Nothing used in this window.";
}

function allLink({ id, count }) {
  const href = link("limits", { limit: id, q: query().q });
  return h("a", { href, "data-key": id }, `All ${number(count)} totals`);
}

function gauge(limit, total) {
  const bound = limit.bound !== null && (limit.is_strict ? ` of less than ${limit.bound}` : ` of ${limit.bound}`);
  const more = [bound, limit.is_held && " in flight", total.waiting && `, ${number(total.waiting)} waiting`];
  const tone = total.percent >= 100 ? "failed" : total.percent >= 80 ? "waiting" : "done";
  const bar = total.percent && h(`span.bar.${tone}`, { style: { width: `${total.percent}%` } });
  return h(".gauge", h("p", h("span", h("b", total.used), more), owner(total)), bound && h(".track", bar));
}

/** A key that held a secret or has been erased is stored as a hash, which only its whole value finds. */
function owner({ key, event, is_hidden: isHidden }) {
  const name = isHidden ? `hidden key ${key.match(/[0-9a-f]{8}/)}` : key && h("code", h("bdi", key));
  return h("span.owner", name, key && event && " in ", event);
}

function pager({ limits: [{ count, totals }], start, page_size: size }) {
  const fuller = Math.max(Math.min(start, count) - size, 0);
  return h("nav.pager", { "aria-label": "Pages" },
    h("p.faint", totals.length ? range(start, totals.length, count) : count > 0 && "This page is past the last total."),
    start > 0 && pageLink("limits", "Previous", { after: fuller || "" }),
    start + size < count && pageLink("limits", "Next", { after: start + size }));
}
