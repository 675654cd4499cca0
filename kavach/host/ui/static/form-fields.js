// One field of a form, of any shape: its label, its control, what it was, and what is wrong with it.
//
// A node is `{key, label, doc, shape, was, depth, isSecret, isPrivate}`. `was` is its part of the form's start, and
// undefined if it is new. What is private is kept in no draft, and what is secret is also not shown as it is typed.

import { fill, focusOn, h } from "./dom.js";
import { ROOT } from "./form-entries.js";
import { drawInput, tick } from "./form-inputs.js";
import { drawItems, fold } from "./form-items.js";
import { inWords, partsOf } from "./form-nodes.js";
import { lines } from "./text.js";

const DEEPEST_OPEN = 2; // deeper records are folded, as is a new one that may be none
const LONGEST_QUOTED = 80;
const GROUPS = ["record", "tuple", "list", "map"];
const CLOSED = {
  secret: "A secret. It is kept, unless you replace it.",
  masked: "This text holds a secret. It is kept, unless you replace all of it.",
  long: "This is too long to edit here. It is kept, unless you replace all of it.",
  misfit: "This has another type in the program now, so it cannot be corrected here. It is kept.",
};
let fields = 0;

/** A sentence of the server's, with what it has in backticks as code. */
export const withCode = (words) => words.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

/** `form` is `{shapes, entries, faults, drawField}`. */
export function drawField(form, node) {
  const element = h(".form-field");
  const id = `form-field-${++fields}`;
  const change = h(".form-was"), fault = h(".form-fault", { id: `${id}-fault` });
  const field = { id, element, form, enter, redraw };

  /** Sets the entry of this field, or of one of its switches. */
  function enter(suffix, text, isPrivate) {
    form.entries.set(node.key + suffix, text, isPrivate);
    entered();
  }

  function entered() {
    element.dispatchEvent(new Event("entered", { bubbles: true }));
  }

  function redraw(focus = document.activeElement?.dataset.key) {
    draw();
    if (focus) focusOn(focus, element);
  }

  function undo() {
    form.entries.undo(node.key);
    entered();
    redraw();
    element.querySelector("textarea, select, input, button")?.focus({ preventScroll: true });
  }

  function take(offer) {
    form.entries.set(`${node.key}/:meant`, offer, node.isPrivate);
    enter("", offer, node.isPrivate);
    redraw(node.key);
  }

  function draw() {
    Object.assign(field, { ticks: [], isGroup: false });
    const control = drawControl(field, node);
    const label = field.isGroup ? h("span", node.label) : h("label", { for: id }, node.label);
    const isBare = field.isGroup && (node.isBare || node.key === ROOT); // what is around it has named it
    if (field.isGroup) element.setAttribute("role", "group");
    if (field.isGroup) element.setAttribute("aria-label", node.label);
    element.classList.toggle("is-nested", field.isGroup && !isBare);
    fill(element,
      h(".form-head", !isBare && label, field.ticks),
      node.doc && h("p.form-doc", { id: `${id}-doc`, dir: "auto" }, withCode(node.doc)),
      field.isGroup ? [fault, change, control] : [control, fault, change]);
    mark();
  }

  function mark() {
    const faults = faultsAt(form, node);
    const isChanged = node.was !== undefined && hasOwnChange(form, node);
    element.classList.toggle("is-changed", isChanged);
    element.querySelector(`#${id}`)?.setAttribute("aria-invalid", faults.length > 0);
    fill(fault, faults.map((each) => drawFault(each, node.isSecret ? null : take)));
    if (isChanged !== change.hasChildNodes()) fill(change, isChanged && drawWas(form, node, undo));
  }

  element.addEventListener("entered", () => {
    form.faults.delete(node.key);
    form.faults.delete(node.variantKey);
    mark();
  });
  draw();
  return element;
}

/** A variant's own key has no field, so it counts as its union's. */
const faultsAt = (form, node) => [node.key, node.variantKey].flatMap((key) => form.faults.get(key) ?? []);

function hasOwnChange({ entries }, { key }) {
  return ["", "/:none", "/:variant", "/:replaced", "/:base64"].some((end) => entries.get(key + end) !== undefined);
}

function drawWas(form, node, undo) {
  const button = h("button.quiet", { type: "button", "aria-label": `Undo the change of ${node.label}`, onclick: undo });
  const isLong = typeof node.was === "string" && (node.was.length > LONGEST_QUOTED || node.was.includes("\n"));
  const was = isLong
    ? h("details", h("summary", h("b", "Changed."), " What it was"), lines(node.was))
    : h("p", h("b", "Changed."), " It was ", inWords(form, node, false));
  return [was, fill(button, "Undo")];
}

function drawFault({ message, offers }, take) {
  const words = (offer) => `Use ${offer}${/\.\d{3}$/.test(offer) ? ", with a decimal point" : ""}`;
  const button = (offer) => h("button", { type: "button", onclick: () => take(offer) }, words(offer));
  return [h("p", withCode(message)), take && offers.length > 0 && h(".form-offers", offers.map(button))];
}

function drawControl(field, node) {
  if (node.was?.closed) return drawClosed(field, node);
  field.isGroup = GROUPS.includes(node.shape.kind);
  switch (node.shape.kind) {
    case "optional":
      return drawOptional(field, node);
    case "union":
      return drawUnion(field, node);
    case "record":
    case "tuple":
      return drawParts(field.form, node, partsOf(field.form, node, node.shape.parts, node.was));
    case "list":
    case "map":
      return drawItems(field, node);
  }
  return drawInput(field, node);
}

function drawClosed(field, node) {
  const why = node.was.closed;
  if (field.form.entries.get(`${node.key}/:replaced`)) {
    const isSecret = node.isSecret || why === "secret";
    const isPrivate = isSecret || node.isPrivate || why === "masked";
    return drawFor(field, node, { was: undefined, isSecret, isPrivate });
  }
  function replace() {
    field.enter("/:replaced", "yes");
    field.redraw(node.key);
  }
  const button = h("button", { type: "button", "aria-label": `Replace ${node.label}`, onclick: replace }, "Replace");
  return h(".form-closed", h("p", CLOSED[why]), why !== "misfit" && button);
}

/** Draws the control of what stands in a node's place. */
function drawFor(field, node, differences) {
  const inner = { ...node, ...differences };
  const control = drawControl(field, inner);
  node.variantKey = inner.variantKey;
  return control;
}

function drawOptional(field, node) {
  const { entries, shapes } = field.form;
  const wasNone = node.was === null;
  const isNone = (entries.get(`${node.key}/:none`) ?? (wasNone ? "yes" : "no")) === "yes";
  function toggle(isOn) {
    if (isOn && wasNone) clearAllButReplaced(entries, node.key);
    field.enter("/:none", isOn === wasNone ? undefined : isOn ? "yes" : "no", node.isPrivate);
    field.redraw();
  }
  field.ticks.push(tick(node, "None", isNone, toggle));
  const inner = { shape: shapes[node.shape.of], was: node.was ?? undefined, isFolded: node.was === undefined };
  return !isNone && drawFor(field, node, inner);
}

function clearAllButReplaced(entries, key) {
  const replaced = entries.get(`${key}/:replaced`);
  entries.undo(key);
  entries.set(`${key}/:replaced`, replaced);
}

function drawUnion(field, node) {
  const { form } = field;
  const name = form.entries.get(`${node.key}/:variant`) ?? node.was?.variant ?? "";
  const variant = node.shape.variants.find((each) => each.name === name);
  function choose({ target }) {
    if (name !== node.was?.variant) form.entries.undo(node.variantKey);
    field.enter("/:variant", target.value === (node.was?.variant ?? "") ? undefined : target.value, node.isPrivate);
    field.redraw();
  }
  const select = h("select", { id: field.id, "data-key": node.key, "aria-describedby": `${field.id}-fault` },
    !node.was && h("option", { value: "" }, "Choose…"),
    node.shape.variants.map((each) => h("option", { value: each.name }, each.name)));
  select.value = name;
  select.addEventListener("change", choose);
  node.variantKey = `${node.key}/${name}`;
  if (!variant) return select;
  const was = name === node.was?.variant ? node.was.parts : undefined;
  const parts = partsOf(form, { ...node, key: node.variantKey }, variant.parts, was);
  const inner = parts.length > 0 && h(".is-nested", drawParts(form, node, parts));
  return [select, variant.doc && h("p.form-doc", { dir: "auto" }, withCode(variant.doc)), inner];
}

function drawParts(form, node, parts) {
  const draw = () => h(".form-parts", parts.map((part) => drawField(form, part)));
  if (node.isBare || (node.depth <= DEEPEST_OPEN && !node.isFolded)) return draw();
  return fold(form, node, () => "Its fields", draw);
}
