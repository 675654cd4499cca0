import { call } from "./api.js";
import { code, empty, h, pill, redraw, stat } from "./dom.js";
import { cost, dollars, moment, number, plural, span } from "./words.js";

const AT_A_HALT = ["suspended", "stopped", "ended", "done", "failed"];

export function timeline(id) {
  const top = h(""), stats = h(".stats"), axis = h(".axis"), list = h(""), end = h("");
  const chart = h(".card.waterfall", { hidden: "" }, axis, list);
  let rows = new Map();

  async function update() {
    let data;
    try {
      data = await call(`events/${id}`);
    } catch (error) {
      if (error.status !== 404) throw error;
      return redraw(top, null, () => empty("No timeline", "This event is too old or not yours to see, or timelines are off."));
    }
    const { event, now } = data;
    const waits = data.waiting.map((r) => ({ name: r.call.split("(")[0], shown: r.call, began: r.asked, verdict: `waits for ${r.role}` }));
    const steps = [...data.steps, ...waits].sort((a, b) => a.began - b.began);
    const last = Math.max(event.ended ?? (AT_A_HALT.includes(event.state) ? 0 : now), ...steps.map((step) => step.ended ?? now));
    const whole = Math.max(last - event.began, 1);
    redraw(top, [event.state, event.shown], () => [
      h(".title", h("h1", event.name), pill(event.state), h("time", moment(event.began))), h(".call", code(event.shown))]);
    redraw(stats, [event, whole], () => [
      stat("Time", span(whole)), stat("Steps", number(event.steps)), stat("Tokens", number(event.tokens)), stat("Cost", cost(event))]);
    redraw(axis, whole, () => h(".ticks", h("span", "0"), h("span", span(whole / 2)), h("span", span(whole))));

    // A row is made once and then only moved, so it stays open and keeps its selection.
    const before = rows;
    rows = new Map();
    steps.forEach((step, at) => {
      let key = JSON.stringify(step);
      while (rows.has(key)) key += "+";
      const each = before.get(key) ?? stepRow(step);
      rows.set(key, each).get(key).place(event.began, whole, now);
      if (list.children[at] !== each.element) list.insertBefore(each.element, list.children[at] ?? null);
    });
    while (list.children.length > steps.length) list.lastChild.remove();
    chart.hidden = !steps.length;
    const missing = event.steps - data.steps.length;
    redraw(end, [event.result, event.state, missing], () => [
      missing > 0 && h("p.faint", `${plural(missing, "step")} not kept.`),
      event.result && h(".card.ending", part(event.state === "done" ? "Result" : "Error", event.result))]);
  }
  return { element: h("", h("a.back", { href: "#events" }, "← All timelines"), top, stats, chart, end), update };
}

const part = (label, text) => text && h("section.part", h("h3", label), h("pre", text));

function stepRow(step) {
  const isRefused = ["refused", "would_refuse"].includes(step.verdict_kind);
  const asksPerson = !step.ended || step.verdict_kind === "approved";
  const kind = isRefused || step.failed ? "failed" : asksPerson ? "waiting" : step.model ? "model" : "done";
  const bar = h(`span.bar.${kind}`), time = h("span.took");
  const isAsk = "prompt" in step;
  const used = "input" in step && [`${number(step.input)} tokens in, ${number(step.output)} out`, step.cost === null ? "no known price" : "cost" in step && dollars(step.cost)];
  const gist = step.verdict_kind !== "allowed" ? step.verdict : step.failed ? "failed" : step.tools ? `calls ${step.tools}` : step.model;
  const element = h("details.step",
    h("summary", h("span.label", h("b", step.reask ? "Re-ask" : step.name), h("small", gist ?? "allowed")), h("span.track", bar), time),
    h(".inside",
      h("p.faint", [step.verdict, step.model, ...(used || [])].filter(Boolean).join(" · ")),
      step.numbers && part("Limit", ["used", "asked", "allowed"].map((name) => `${name} ${step.numbers[name]}`).join(", ")),
      part("Call", step.shown), part("Prompt", step.prompt),
      part(isAsk && !step.failed ? "Answer" : "Result", step.result), part("Tool calls", step.tools)));
  function place(start, whole, now) {
    const took = (step.ended ?? now) - step.began;
    bar.style.left = `min(${(100 * (step.began - start)) / whole}%, 100% - 4px)`;
    bar.style.width = `${(100 * took) / whole}%`;
    time.textContent = span(took);
  }
  return { element, place };
}
