// The spend on models: today's as figures, and a chart of the last hours or days with its numbers beside it.

import { query, setQuery, withQuery } from "./address.js";
import { call } from "./api.js";
import { h, redraw, stat } from "./dom.js";
import { cost, number, plural } from "./words.js";

const HOUR_MS = 3_600_000;
const MEASURES = { cost: "Cost", tokens: "Tokens" };
const RANGES = { hours: "24 hours", days: "30 days" };

/** Gives the two elements, and `update(now)`, which gives the server's problems. */
export function spend() {
  const today = h("section.spend-today"), chart = h("section.spend");
  const rangeAsked = () => (query().range === "days" ? "days" : "hours");
  let latest = null, serverTime = 0;

  async function update(now) {
    serverTime = now;
    const range = rangeAsked();
    const starts = range === "days" ? lastDays(now) : lastHours(now);
    const { now: _, ...reply } = await call(withQuery("spend", { today: midnight(now), starts: starts.join() }));
    if (range === rangeAsked()) latest = { ...reply, range };
    draw();
    return reply.problems;
  }

  function choose(changes) {
    setQuery(changes);
    draw();
    update(serverTime).catch(() => {}); // the frame's next poll says why
  }

  function draw() {
    if (!latest) return;
    const measure = query().measure in MEASURES ? query().measure : latest.all.cost ? "cost" : "tokens";
    redraw(today, latest, () => figures(latest));
    redraw(chart, [latest, measure], () => latest.history > 0 && !latest.problems.length && [
      h(".split", h("h2.section", "Spend on models"), h(".toggles",
        toggle("measure", MEASURES, measure, choose), toggle("range", RANGES, latest.range, choose))),
      table(latest, measure),
      h("p.faint", footnote(latest)),
    ]);
  }

  return { today, chart, update };
}

/** The start of the reader's own day, `back` days ago. */
function midnight(now, back = 0) {
  const date = new Date(now);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() - back).getTime();
}

const lastDays = (now) => Array.from({ length: 30 }, (_, back) => midnight(now, back));

/** In some zones an hour begins at half past that of UTC. */
function lastHours(now) {
  const intoHour = (now - new Date(now).getTimezoneOffset() * 60_000) % HOUR_MS;
  return Array.from({ length: 24 }, (_, back) => now - intoHour - back * HOUR_MS);
}

function figures({ today, history, problems }) {
  if (!history) return h("p.faint", "Spend on models is kept with timelines, which are off.");
  if (problems.length) return h("p.faint", "Spend on models is not known, since a store cannot be read.");
  return [
    h(".stats", stat("Cost today", cost(today)),
      stat("Tokens", number(today.tokens)), stat("Requests", number(today.requests))),
    h("p.faint", "On models, since your midnight.", doubts(today)),
  ];
}

function doubts({ unpriced, estimated }) {
  return [
    unpriced && ` The price of ${plural(unpriced, "request")} is not known.`,
    estimated && ` For ${plural(estimated, "request")} with no whole answer, the use is estimated.`,
  ];
}

function toggle(name, choices, chosen, choose) {
  const button = ([value, words]) => {
    const onclick = () => choose({ [name]: value });
    return h("button", { "aria-pressed": `${value === chosen}`, "data-key": value, onclick }, words);
  };
  return h(".toggle", { role: "group", "aria-label": `Chart's ${name}` }, Object.entries(choices).map(button));
}

/** A row for each hour or day that had a request, the newest first. */
function table({ parts, all, range }, measure) {
  if (!parts.length) return h("p.card.spend-none", `No model request is on record in the last ${RANGES[range]}.`);
  const most = Math.max(...parts.map((part) => part[measure]));
  const cells = (sums) => [h("td", cost(sums)), h("td", number(sums.tokens)), h("td.requests", number(sums.requests))];
  const bar = (part) => part[measure] && h("span.bar.model", { style: { width: `${(100 * part[measure]) / most}%` } });
  const when = (part) => h("th", { scope: "row" }, label(part.began, range), h(".track", bar(part)));
  const row = (part) => h("tr", when(part), cells(part));
  const first = h("th", range === "days" ? "Day" : "Hour from");
  return h(".card.spend-table", h("table",
    h("thead", h("tr", first, h("th", "Cost"), h("th", "Tokens"), h("th.requests", "Requests"))),
    h("tbody", parts.toReversed().map(row)),
    h("tfoot", h("tr", h("th", { scope: "row" }, `All ${RANGES[range]}`), cells(all)))));
}

function label(began, range) {
  const parts = range === "days" ? { month: "short", day: "numeric" } : { hour: "numeric", minute: "2-digit" };
  return new Date(began).toLocaleString([], { weekday: "short", ...parts });
}

function footnote({ all, left_out: leftOut, is_coarse: isCoarse }) {
  return [
    "Costs are worked out from prices, and are not your bill. A request that was turned away is not counted.",
    doubts(all),
    leftOut.length && ` Agents with no folder are left out: ${leftOut.join(", ")}.`,
    isCoarse && " An earlier release kept spend by the hour of UTC. Such an hour counts where it begins.",
  ];
}
