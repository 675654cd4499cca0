// Draws the view of a value that the server has made (value_views.py): a row for each part, and tables for lists.

import { drawChange, drawLine } from "./diff.js";
import { fill, h } from "./dom.js";
import { gapControl } from "./gaps.js";
import { table } from "./table.js";
import { exactLines, inline, mark, maskMark } from "./text.js";
import { number, plural } from "./words.js";

const UNITS = [["day", 86_400_000n], ["hour", 3_600_000n], ["minute", 60_000n], ["second", 1000n]];
const SHORT = 40; // characters of a text that goes beside its name
const BRIEF = { rows: 5, characters: 300, lines: 6 };

/** `path` is the route that gave the view, and gives the rest of it. Keep the element: it holds what was opened. */
export function drawValue(view, path) {
  const isBare = view.kind === "record" && !view.name;
  return h(".values", isBare && !view.size ? h("p.faint", "No arguments") : draw(view, path));
}

function draw(view, path) {
  switch (view.kind) {
    case "number": return h("span.digits", view.digits);
    case "word": return mark("plain", view.word);
    case "secret": return maskMark();
    case "duration": return mark("plain", duration(BigInt(view.value)));
    case "time": return mark("plain", view.value.replace("T", " ").replace("Z", " UTC"));
    case "text": case "code": return drawText(view, path);
    case "bytes": return drawBytes(view, path);
    case "file": return drawFile(view);
    case "utf8": return h("", draw(view.value, path), caption(`${bytes(view.size)}, shown as text`));
    case "cut": return h("", draw(view.value, path), h("p.note.waiting", "Cut at “…”: no more was stored."));
    case "change": return drawChange(view, (part) => draw(part, path));
    case "line": case "same": return drawLine(view, (part) => draw(part, path));
    default: return drawRows(view, path);
  }
}

const caption = (...words) => h("p.caption", words);
const bytes = (size) => (size === null ? "Bytes" : plural(size, "byte"));

/** Exactly, as in `1 hour 30 minutes`. */
function duration(ms) {
  let rest = ms < 0n ? -ms : ms;
  const parts = [];
  for (const [unit, size] of UNITS) {
    if (rest >= size) parts.push(`${rest / size} ${unit}${rest / size === 1n ? "" : "s"}`);
    rest %= size;
  }
  if (rest || !parts.length) parts.push(`${rest} ms`);
  return (ms < 0n ? "minus " : "") + parts.join(" ");
}

const isShortText = (view) => view.size <= SHORT && !view.gap && !view.text.includes("\n");

function drawText(view, path) {
  if (!view.size) return mark("plain", "empty text");
  const start = h("", exactLines(view.text, view.masks));
  const box = h(`.${view.kind}-value${isShortText(view) ? "" : ".boxed"}`, start); // so no line passes for a row
  if (!view.gap) return box;
  const end = exactLines(view.end, view.masks);
  let text = view.text;
  function add(part) {
    text += part.gap ? part.text : part.text + view.end;
    fill(start, exactLines(text, view.masks));
    if (!part.gap) end.remove();
  }
  box.append(gapControl(view, path, "character", add), end);
  return box;
}

function drawBytes(view, path) {
  if (!view.size) return mark("plain", "no bytes");
  const rest = view.gap && [gapControl(view, path, "byte"), h(".lines", view.end)];
  return h("", h(".code-value.boxed", h(".lines", view.text), rest), caption(`${bytes(view.size)}, in hexadecimal`));
}

function drawFile({ name, media_type: type, bytes: size, sha256 }) {
  return h(".file",
    h("p.name", name ? inline(name) : mark("plain", "no name")),
    h("p", inline(type), ` · ${bytes(Number(size))}`),
    caption("Its content is not shown. SHA-256: ", inline(sha256)));
}

/** A list, a map, a record or the lines of a diff. */
function drawRows(view, path) {
  const hasFields = view.kind === "record" || view.kind === "variant";
  if (!view.size) return view.kind === "lines" ? h("") : mark("plain", view.name || `empty ${view.kind}`);
  const layout = view.columns.length ? table(view, (cell) => draw(cell, path), isShort) : plainRows(view, path);
  const { holder, body, drawRow, across } = layout;
  fill(body, view.rows.map(drawRow));
  if (view.gap) {
    const add = (part) => gap.before(...part.rows.map(drawRow));
    const gap = across(gapControl(view, path, hasFields ? "field" : "row", add));
    body.append(gap, ...view.end.map(drawRow));
  }
  return h(`.of-${view.kind}`, titleOf(view), holder);
}

function titleOf({ kind, name, size, columns }) {
  if (kind === "variant") return h("p.variant", mark("plain", name));
  if (kind === "record" || kind === "lines") return name && caption(name);
  if (columns.length) return caption(plural(size, "row"), name && ` of ${name}`);
  return (kind !== "list" || size > 5) && caption(`${kind[0].toUpperCase()}${kind.slice(1)} of ${number(size)}`);
}

function plainRows(view, path) {
  const body = h(".value-rows");
  const isNumbered = !["record", "variant", "map"].includes(view.kind);
  function drawRow({ label, key, value }) {
    if (view.kind === "lines") return draw(value, path);
    if (!isNumbered && !key) [label, value] = unnested(label, value);
    const name = key ? draw(key, path) : String(label);
    const classes = `${isNumbered ? ".numbered" : ""}${key ? ".keyed" : ""}${isShort(value) ? "" : ".long"}`;
    return h(`dl.value-row${classes}`, h("dt", name), h("dd", draw(value, path)));
  }
  return { holder: body, body, drawRow, across: (control) => h("", control) };
}

/** A field's name stands for the type of its record, and a record that only wraps another shares its row. */
function unnested(label, value) {
  if (value.kind !== "record" || !value.size) return [label, value];
  const only = value.size === 1 && value.rows[0];
  if (only?.value?.kind === "record") return unnested(`${label}.${only.label}`, only.value);
  return [label, { ...value, name: "" }];
}

/** Whether a record takes only a small part of a phone's screen. */
export function isBrief({ size, rows }) {
  const isPlain = ({ value }) => isShort(value) || (value.kind === "text" && !value.gap);
  const text = rows.map(({ value }) => value.text ?? "").join("\n");
  const isLittleText = text.length <= BRIEF.characters && text.split("\n").length <= size + BRIEF.lines;
  return size <= BRIEF.rows && rows.every(isPlain) && isLittleText;
}

/** Whether it fits beside its name on a phone. */
function isShort(view) {
  if (view.kind === "text" || view.kind === "code") return isShortText(view);
  if (view.kind === "list" && view.size <= 5 && !view.gap && !view.columns.length) {
    return view.rows.every(({ value }) => !value.rows && isShort(value));
  }
  return !view.size && !["utf8", "cut", "change", "file"].includes(view.kind);
}
