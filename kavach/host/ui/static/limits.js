import { call } from "./api.js";
import { empty, h, heading, redraw, stat } from "./dom.js";
import { cost, dollars, number, plural } from "./words.js";

const HOUR = 3_600_000;

export function limits() {
  const gauges = h(""), chart = h("");
  const choice = { range: "24 hours", measure: null };
  let latest;

  function drawSpend() {
    const measure = choice.measure ?? (latest.spend.some((hour) => hour.cost) ? "Cost" : "Tokens");
    const chosen = { ...choice, measure };
    const toggle = (name, words) => h(".toggle", { role: "group", "aria-label": name }, words.map((word) => {
      const onclick = () => { choice[name] = word; drawSpend(); };
      return h("button", { "aria-pressed": `${chosen[name] === word}`, "data-key": word, onclick }, word);
    }));
    redraw(chart, [latest.spend, chosen, Math.floor(latest.now / HOUR)], () => [
      h(".split", h("h2.section", "Spend on models"), h(".toggles", toggle("measure", ["Cost", "Tokens"]), toggle("range", ["24 hours", "30 days"]))),
      latest.history ? spend(buckets(latest, chosen.range), measure) : h("p.faint", "Spend is kept with timelines, which are off.")]);
  }

  async function update() {
    latest = await call("limits");
    const limited = latest.agents.filter((agent) => agent.limits.length);
    const isUnsure = latest.problems.length > 0;
    redraw(gauges, [limited, isUnsure], () => (limited.length || isUnsure ? limited.map(agent) : empty("No totals", "No agent here has a limit with a window.")));
    drawSpend();
    return latest.problems;
  }
  return { element: h("", heading("Limits", "How much of each rolling window is used."), gauges, chart), update };
}

const agent = ({ name, limits, kept }) => [
  h("h2.section", name),
  kept ? h(".gauges", limits.map(limit)) : h("p.faint", "Its totals are kept only in memory, so they cannot be shown."),
];

function limit({ target, rule, measure, bound, totals, more }) {
  const amount = (n) => (measure === "cost" ? dollars(Number(n)) : number(n));
  const gauge = ({ key, used }) => {
    const share = Number(bound) > 0 ? Math.min(used / bound, 1) : 1;
    const level = share >= 1 ? "failed" : share >= 0.8 ? "waiting" : "done";
    const meter = { role: "meter", "aria-label": `${rule} ${key}`, "aria-valuenow": used, "aria-valuemin": 0, "aria-valuemax": bound };
    return h(".gauge",
      h("p", h("span", h("b", amount(used)), bound && ` of ${amount(bound)}`), key ? h("code", key) : bound && h("span", `${Math.floor(share * 100)}%`)),
      bound && h(".track", meter, used > 0 && h(`span.bar.${level}`, { style: { width: `${share * 100}%` } })));
  };
  return h(".card.limit", h("h3", target), h("code.faint", rule), (totals.length ? totals : [{ key: "", used: 0 }]).map(gauge),
    !bound && h("p.faint", "Its bound is worked out at each call."), more && h("p.faint", `and ${number(more)} more, none fuller`));
}

/** The last 24 hours, or the last 30 of the reader's own days. */
function buckets({ spend, now }, range) {
  const byHour = range === "24 hours", today = new Date(now);
  const start = (back) => byHour ? now - (now % HOUR) - back * HOUR : +new Date(today.getFullYear(), today.getMonth(), today.getDate() - back);
  return Array.from({ length: byHour ? 24 : 30 }, (_, i) => {
    const back = (byHour ? 23 : 29) - i;
    const label = new Date(start(back)).toLocaleString([], byHour ? { hour: "numeric", minute: "2-digit" } : { month: "short", day: "numeric" });
    return { label, ...sum(spend.filter(({ hour }) => hour >= start(back) && hour < start(back - 1))) };
  });
}

const sum = (rows) => Object.fromEntries(["requests", "tokens", "cost", "unpriced"].map((name) => [name, rows.reduce((n, row) => n + row[name], 0)]));

function spend(buckets, measure) {
  const total = sum(buckets), name = measure.toLowerCase();
  const most = Math.max(...buckets.map((bucket) => bucket[name]));
  const column = (bucket) => {
    const title = `${bucket.label}: ${cost(bucket)}, ${plural(bucket.tokens, "token")}`;
    const bar = bucket[name] && h("span", { style: { height: `${(100 * bucket[name]) / most}%` } });
    return h(".column", { title, ...(bar && { role: "img", "aria-label": title }) }, bar);
  };
  return [
    h(".stats", stat("Cost", cost(total)), stat("Tokens", number(total.tokens)), stat("Requests", number(total.requests))),
    h(".card.chart", h("small", name === "cost" ? dollars(most) : plural(most, "token")), h(".columns", buckets.map(column)),
      h(".ticks", [buckets[0], buckets[buckets.length >> 1], buckets.at(-1)].map(({ label }) => h("span", label)))),
  ];
}
