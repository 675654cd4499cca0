// The view of one event: what woke it, its sums, its arguments, its steps and its result.

import { query, withQuery } from "./address.js";
import { call } from "./api.js";
import { cancelControl } from "./cancel.js";
import { code, empty, fill, h, pill, redraw, stat } from "./dom.js";
import { statePill } from "./event-state.js";
import { inline } from "./text.js";
import { drawPart } from "./timeline-details.js";
import { waterfall } from "./timeline-rows.js";
import { costOf, tokensOf, whatWoke } from "./timeline-words.js";
import { drawValue } from "./values.js";
import { moment, number, plural, span } from "./words.js";

const GOING_ON = ["queued", "running", "waiting", "sleeping", "suspended"];

export function timeline(id) {
  const path = `events/${encodeURIComponent(id)}`;
  const top = h(""), cancel = cancelControl(id), stats = h(".stats"), missing = h("p.faint");
  const given = valueCard(), result = valueCard();
  const chart = waterfall(path, query().step);
  const body = h(".timeline-body", { hidden: "" }, top, cancel.element, stats, missing, chart.element, given, result);
  const notice = h("");
  const steps = new Map();
  let stamp = "", event = null, valuesOf = null;

  async function update(frame) {
    const reply = await poll();
    body.hidden = !reply;
    if (!reply) return;
    fill(notice);
    take(reply);
    drawFacts(reply.now);
    await Promise.all([chart.refreshOpened(), cancel.update(frame), valuesOf !== event.version && drawValues(event)]);
  }

  async function poll() {
    try {
      return await call(withQuery(path, { seen: stamp }));
    } catch (error) {
      if (error.status !== 404) throw error;
      if (!notice.hasChildNodes()) fill(notice, noTimeline(id, error.problem.is_off));
      return null;
    }
  }

  function take(reply) {
    stamp = reply.stamp;
    if (!reply.event) return;
    event = reply.event;
    if (reply.is_whole) steps.clear();
    for (const key of reply.gone ?? []) steps.delete(key);
    for (const step of reply.steps) steps.set(step.key, step);
    chart.show([...steps.values()]);
  }

  function drawFacts(now) {
    const end = endOf(event, [...steps.values()], now);
    const time = GOING_ON.includes(event.state) || event.ended ? span(end - event.began) : "unknown";
    redraw(top, [event.state, event.is_cancelled, event.shown], () => header(event));
    redraw(stats, [time, event.state, event.steps, event.use], () => [
      stat(GOING_ON.includes(event.state) ? "Time so far" : "Time", time),
      stat("Steps", number(event.steps)),
      stat("Tokens", tokensOf(event.use)),
      stat("Cost", costOf(event.use)),
    ]);
    missing.hidden = !event.missing;
    redraw(missing, event.missing, () => `The list lacks ${plural(event.missing, "step")}, which the sums include.`);
    chart.place(event.began, end, now);
  }

  async function drawValues({ version, has_result, state }) {
    const [sent, ending] = await Promise.all([call(`${path}/arguments`), has_result && call(`${path}/result`)]);
    valuesOf = version;
    given.hidden = false;
    redraw(given, { ...sent, now: 0 }, () => [h("h2", "Arguments"), drawValue(sent, `${path}/arguments`)]);
    result.hidden = !ending;
    fill(result, ending && [h("h2", state === "done" ? "Result" : "Error"), drawPart(ending)]);
  }

  const back = h("a.back", { href: "#events" }, "← All timelines");
  return { element: h(".timeline", back, notice, body), title: id, update };
}

const valueCard = () => h("section.card.timeline-value", { hidden: "" });

function noTimeline(id, isOff) {
  const why = isOff
    ? ["Timelines are off: ", h("code", "kavach.toml"), " has ", h("code", "history = 0"), "."]
    : "The event has not begun, is too old, was erased, or is not yours to see.";
  return [h("h1.unseen", id), empty("No timeline", why)];
}

function header(event) {
  const state = event.is_cancelled ? pill("stopped", "cancelled") : statePill(event.state);
  const woken = event.sender ? ["sent by ", inline(event.sender)] : whatWoke(event.origin);
  return [
    h(".timeline-title", h("h1", event.name), state, h("time", moment(event.began))),
    h("p.timeline-origin", code(event.shown), woken && [" ", woken]),
  ];
}

/** Where the chart ends: now, or at the last thing that is known to have happened. */
function endOf(event, steps, now) {
  if (GOING_ON.includes(event.state)) return Math.max(now, event.began);
  return Math.max(event.ended ?? event.began, ...steps.map((step) => step.ended ?? step.began));
}
