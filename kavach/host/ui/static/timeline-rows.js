// The waterfall of a timeline. A row is made once and then only changed, so it stays open and keeps its selection.

import { link } from "./address.js";
import { h, pill, redraw } from "./dom.js";
import { inline } from "./text.js";
import { details } from "./timeline-details.js";
import { costOf, doubtOf, labelOf, outcomeOf, reasonOf, toneOf } from "./timeline-words.js";
import { span } from "./words.js";

const DEEPEST = 4;
const UNDER_WAY = ["running", "waiting"];
const TIMELESS = ["instructions", "resumed"];

/** `wanted` is the id of a call to open, if the address names one. */
export function waterfall(path, wanted) {
  const ticks = h(".ticks"), list = h("ol");
  const element = h("section.card.waterfall", { hidden: "", "aria-label": "Steps" }, h(".axis", ticks), list);
  const rows = new Map();

  function show(steps) {
    const ordered = inOrder(steps), keys = new Set(ordered.map(({ step }) => step.key));
    for (const [key, row] of rows) {
      if (!keys.has(key) && rows.delete(key)) row.element.remove();
    }
    ordered.forEach(({ step, depth }, at) => {
      if (!rows.has(step.key)) rows.set(step.key, stepRow(path, step));
      const row = rows.get(step.key);
      row.show(step, depth);
      if (list.children[at] !== row.element) list.insertBefore(row.element, list.children[at] ?? null);
    });
    element.hidden = !ordered.length;
    const found = wanted && ordered.findLast(({ step }) => step.id === wanted && step.kind !== "wait");
    if (found) {
      wanted = null;
      rows.get(found.step.key).open();
    }
  }

  function place(start, end, now) {
    const whole = Math.max(end - start, 1);
    redraw(ticks, span(whole), () => [h("span", "0"), h("span", span(whole / 2)), h("span", span(whole))]);
    for (const row of rows.values()) row.place(start, whole, now);
  }

  const refreshOpened = () => Promise.all([...rows.values()].map((row) => row.refresh()));
  return { element, show, place, refreshOpened };
}

/** Each step is followed by those inside it. */
function inOrder(steps) {
  const inside = Map.groupBy(steps, (step) => step.parent ?? "");
  const earlier = (a, b) => a.began - b.began || a.run - b.run || a.order - b.order;
  const below = (key, depth) =>
    (inside.get(key) ?? []).sort(earlier).flatMap((step) => [{ step, depth }, ...below(step.key, depth + 1)]);
  return below("", 0);
}

function stepRow(path, first) {
  const label = h("span.label"), track = h("span.track"), bar = h("span.bar"), took = h("span.took");
  const spent = h("small"), doubt = h("");
  const line = [label, track, h("span.figures", took, spent)];
  const opens = !["wait", "resumed"].includes(first.kind);
  const inner = opens && details(path);
  const fold = opens && h("details", { ontoggle: () => refresh() }, h("summary.step-line", line), inner.element);
  const element = h(`li.step.kind-${first.kind}`, fold || h(".step-line", line), doubt);
  let step = first;

  function show(latest, depth) {
    step = latest;
    element.style.setProperty("--depth", Math.min(depth, DEEPEST));
    track.replaceChildren(bar);
    track.classList.toggle("unused", TIMELESS.includes(step.kind));
    bar.className = `bar ${toneOf(step)}`;
    redraw(label, { ...step, use: null }, () => labelled(step));
    redraw(spent, step.use ?? null, () => step.use && costOf(step.use).replace("unknown", "cost unknown"));
    redraw(doubt, step.doubt ?? null, () => step.doubt && doubtNote(step.doubt));
  }

  function place(start, whole, now) {
    const end = step.ended ?? (UNDER_WAY.includes(step.state) ? now : null);
    const length = Math.max((end ?? step.began) - step.began, 0);
    const left = Math.min((100 * (step.began - start)) / whole, 100);
    bar.style.left = `min(${left}%, 100% - 4px)`;
    bar.style.width = `${Math.min((100 * length) / whole, 100 - left)}%`;
    const words = end === null || TIMELESS.includes(step.kind) ? "" : span(length);
    redraw(took, words, () => words);
  }

  function open() {
    fold.open = true;
    requestAnimationFrame(() => element.scrollIntoView({ block: "center" }));
  }

  const refresh = () => fold.open && inner.show(step);
  return { element, show, place, open, refresh };
}

function labelled(step) {
  const outcome = outcomeOf(step), reason = reasonOf(step);
  return [
    h("span.name", h("b", inline(labelOf(step))), outcome && pill(toneOf(step), outcome), requestLink(step)),
    reason && h("small", inline(reason)),
  ];
}

function requestLink({ request, key }) {
  return request && h("a", { href: link(`inbox/${encodeURIComponent(request)}`), "data-key": key }, request);
}

function doubtNote(doubt) {
  const tone = doubt.answer ? "stopped" : "waiting";
  const asked = requestLink({ request: doubt.request, key: `doubt ${doubt.request}` });
  return h(`p.note.${tone}`, doubtOf(doubt), " ", asked);
}
