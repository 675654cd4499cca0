// The controls for single values: text, numbers, truths, dates, durations, bytes and JSON.
// Each holds text alone, and a number is never read here.

import { fill, h } from "./dom.js";
import { watched } from "./text.js";

const MOST_ROWS = 12;
const AS_TYPED = { autocomplete: "off", autocapitalize: "off", autocorrect: "off", spellcheck: "false" };
const HINTS = {
  int: "A whole number",
  float: "A number, such as 1200.5",
  decimal: "A number, such as 1200.50",
  char: "One character",
  duration: "Such as 1 h 30 min",
  json: "JSON",
};

/** A checkbox beside a field's label. */
export function tick(node, words, isOn, toggle) {
  const names = { "data-key": `${node.key} ${words}`, "aria-label": `${words}: ${node.label}` };
  const box = h("input", { type: "checkbox", ...names });
  box.checked = isOn;
  box.addEventListener("change", () => toggle(box.checked));
  return h("label.form-tick", box, words);
}

/** The tick by which a new text or list is meant to be empty, since leaving it blank may be an oversight. */
export function isTickedEmpty(field, node) {
  if (node.was !== undefined) return false;
  const isOn = Boolean(field.form.entries.get(`${node.key}/:empty`));
  field.ticks.push(tick(node, "Empty", isOn, (isNowOn) => {
    field.enter("/:empty", isNowOn ? "yes" : undefined, node.isPrivate);
    field.redraw();
  }));
  return isOn;
}

export function drawInput(field, node) {
  const { kind } = node.shape;
  if (kind === "bytes") field.ticks.push(base64Tick(field, node));
  if (["text", "bytes"].includes(kind) && isTickedEmpty(field, node)) return null;
  const input = bind(field, node, controlFor(node, field.form.entries.get(node.key) ?? node.was ?? ""));
  if (node.isSecret) return takingLines(field, node, input);
  if (kind === "moment") return [input, zoneNote(input)];
  return input.matches("textarea, [type=text]") ? [input, watched(input)] : input;
}

function controlFor({ shape: { kind }, was, isSecret }, text) {
  if (kind === "bool") {
    const options = [...(was ? [] : [["", "Choose…"]]), ["true", "Yes"], ["false", "No"]];
    return h("select", options.map(([value, words]) => h("option", { value }, words)));
  }
  if (isSecret && text.includes("\n")) return h("textarea.form-secret", AS_TYPED);
  if (isSecret) return h("input", { ...AS_TYPED, type: "password", autocomplete: "new-password" });
  if (kind === "date") return h("input", { type: "date", max: "9999-12-31" });
  if (kind === "moment") return h("input", { type: "datetime-local", step: 1, max: "9999-12-31T23:59" });
  const typed = { ...AS_TYPED, placeholder: HINTS[kind] }, rows = text.split("\n", MOST_ROWS).length;
  if (kind === "text" || kind === "char") return h("textarea", { ...typed, rows, dir: "auto" });
  if (kind === "json" || kind === "bytes") return h("textarea.form-code", { ...typed, rows });
  return h("input.form-short", { ...typed, type: "text" }); // a phone's keypad for numbers may lack `.` or `-`
}

/** A browser tidies line ends and times, so a change is measured from what the control made of the old value. */
function bind(field, node, input) {
  const { entries } = field.form;
  input.value = node.was ?? "";
  const untouched = input.value;
  input.value = entries.get(node.key) ?? untouched;
  input.id = field.id;
  input.dataset.key = node.key;
  input.setAttribute("aria-describedby", `${field.id}-fault ${node.doc ? `${field.id}-doc` : ""}`);
  input.addEventListener("input", () => {
    entries.set(`${node.key}/:meant`, undefined);
    field.enter("", input.value === untouched ? undefined : input.value, node.isPrivate);
  });
  return input;
}

/** A password's box would drop the line breaks of a key that is pasted into it. */
function takingLines(field, node, input) {
  input.addEventListener("paste", (event) => {
    const pasted = event.clipboardData.getData("text");
    if (input.type !== "password" || !pasted.trim().includes("\n")) return;
    event.preventDefault();
    field.enter("", input.value.slice(0, input.selectionStart) + pasted + input.value.slice(input.selectionEnd), true);
    field.redraw();
  });
  return input;
}

function base64Tick(field, node) {
  const atFirst = node.was === undefined ? "no" : "yes";
  const isOn = (field.form.entries.get(`${node.key}/:base64`) ?? atFirst) === "yes";
  return tick(node, "In Base64", isOn, (isNowOn) => {
    const said = isNowOn ? "yes" : "no";
    field.enter("/:base64", said === atFirst ? undefined : said, node.isPrivate);
  });
}

/** Says that a time is in UTC, and what it is where the reader is. */
function zoneNote(input) {
  const note = h("p.form-doc");
  function write() {
    const date = new Date(`${input.value}Z`);
    const isOther = input.value && date.getTimezoneOffset() !== 0;
    const here = isOther && date.toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
    fill(note, "In UTC.", here && ` Where you are, that is ${here}.`);
  }
  input.addEventListener("input", write);
  write();
  return note;
}
