// The items of a list, a set or a map in a form. An item is drawn only when it is opened, and a long list in pages.

import { fill, focusOn, h, pill } from "./dom.js";
import { isWithin } from "./form-entries.js";
import { isTickedEmpty } from "./form-inputs.js";
import { inWords, nodeIn } from "./form-nodes.js";
import { number, plural } from "./words.js";

const PAGE = 50, LONGEST_UNFOLDED = 200;
const FOLDED = ["record", "tuple", "list", "map"];

const hasFault = (form, node) => [...form.faults.keys()].some((key) => isWithin(key, node.key));

/** A part that is drawn when it is first opened. It starts open if something is wrong in it. */
export function fold(form, node, words, draw, isOpen = false) {
  const summary = h("summary", { "data-key": `${node.key} fold` });
  const details = h("details.form-fold", summary);
  const drawOnce = () => details.open && details.children.length === 1 && details.append(draw());
  function describe() {
    const isChanged = node.was !== undefined && form.entries.within(node.key).length > 0;
    const mark = hasFault(form, node) ? pill("failed", "To put right") : isChanged && pill("waiting", "Changed");
    fill(summary, h("span.form-words", words()), mark);
  }
  details.open = isOpen || hasFault(form, node);
  details.addEventListener("toggle", drawOnce);
  details.addEventListener("entered", describe);
  drawOnce();
  describe();
  return details;
}

export function drawItems(field, node) {
  const { form } = field;
  if (!addedTo(form, node).length && isTickedEmpty(field, node)) return null;
  const shown = node.was ?? [];
  const list = h(".form-items"), more = h(".pager"), added = h(".form-items");
  let matching = [...shown.keys()], drawn = 0;

  const itemAt = (at) => itemNode(form, node, at, `Item ${number(at + 1)}`, shown[at]);
  const rowAt = (at) => drawRow(field, itemAt(at));

  /** Those that are changed or at fault are never out of sight. */
  function drawPages(count) {
    const inPages = matching.slice(0, (drawn = count));
    const places = [...new Set([...inPages, ...touchedIn(form, node)])].sort((a, b) => a - b);
    const rows = new Map([...list.children].map((row) => [row.place, row]));
    fill(list, places.map((place) => rows.get(place) ?? Object.assign(rowAt(place), { place })));
    const left = matching.length - inPages.length;
    const button = h("button", { type: "button", "data-key": `${node.key} more`, onclick: showMore }, "Show more");
    const found = matching.length < shown.length && `, and ${number(matching.length)} found`;
    const words = h("p.faint", `${number(places.length)} of ${plural(shown.length, "item")} shown`, found);
    more.hidden = shown.length <= PAGE;
    fill(more, words, left > 0 && button);
  }

  function showMore() {
    drawPages(drawn + PAGE);
    focusOn(`${node.key} more`, more);
  }

  function find({ target }) {
    const wanted = target.value.trim().toLowerCase();
    const holds = (at) => String(at + 1) === wanted || JSON.stringify(shown[at]).toLowerCase().includes(wanted);
    matching = [...shown.keys()].filter(holds);
    drawPages(PAGE);
  }

  function add() {
    const step = `+${Math.max(0, ...addedTo(form, node)) + 1}`;
    field.enter(`/${step}/:added`, "yes");
    if (node.was === undefined) field.redraw(); // a new list no longer offers Empty
    else added.append(drawRow(field, itemNode(form, node, step, "New item"), true));
    const row = field.element.querySelector(`[data-item="${CSS.escape(`${node.key}/${step}`)}"]`);
    row.querySelector("textarea, select, input:not([type=checkbox])")?.focus();
  }

  drawPages(PAGE);
  fill(added, addedTo(form, node).map((at) => drawRow(field, itemNode(form, node, `+${at}`, "New item"), true)));
  const words = `Find in ${node.label}`;
  const names = { "aria-label": `Add an item to ${node.label}`, "data-key": `${node.key} add` };
  return [
    shown.length > PAGE && h("input", { type: "search", "aria-label": words, placeholder: words, oninput: find }),
    list, more, added,
    h("button.form-add", { type: "button", onclick: add, ...names }, "Add an item"),
  ];
}

function itemNode(form, node, step, label, was) {
  const labels = node.shape.kind === "map" ? ["Key", "Value"] : undefined;
  return nodeIn(node, step, { label, labels, was, shape: form.shapes[node.shape.of], depth: 1, listKey: node.key });
}

/** The first step of each of these keys, below a list's own. */
function stepsBelow(node, keys) {
  return keys.filter((key) => isWithin(key, node.key)).map((key) => key.slice(node.key.length + 1).split("/")[0]);
}

function touchedIn(form, node) {
  const steps = stepsBelow(node, [...form.entries.within(node.key), ...form.faults.keys()]);
  return steps.filter((step) => /^\d+$/.test(step)).map(Number);
}

function addedTo(form, node) {
  const steps = new Set(stepsBelow(node, form.entries.within(node.key)).filter((step) => step.startsWith("+")));
  return [...steps].map(Number).sort((a, b) => a - b);
}

function drawRow(field, item, isNew = false) {
  const { form } = field;
  const row = h(".form-item", { "data-item": item.key });
  const suffix = item.key.slice(item.listKey.length);

  function button(words, onclick) {
    const names = { "aria-label": `${words}: ${item.label}`, "data-key": `${item.key} remove` };
    return h("button.quiet", { type: "button", onclick, ...names }, words);
  }

  function setRemoved(said) {
    field.enter(`${suffix}/:removed`, said);
    draw();
    focusOn(`${item.key} remove`, row);
  }

  function takeBack() {
    form.entries.undo(item.key);
    field.enter(`${suffix}/:added`, undefined);
    row.remove();
    if (!field.element.querySelector(".form-item")) field.redraw(); // a new list offers Empty again
    focusOn(`${item.listKey} add`, field.element);
  }

  function remove() {
    for (const key of [...form.faults.keys()].filter((each) => isWithin(each, item.key))) form.faults.delete(key);
    if (isNew) takeBack();
    else setRemoved("yes");
  }

  function draw() {
    const name = h("b", isNew ? "New" : item.label.replace("Item ", ""));
    if (form.entries.get(`${item.key}/:removed`)) {
      const words = h("span.form-words", name, " ", h("del", inWords(form, item, false)));
      const back = button("Put back", () => setRemoved(undefined));
      return fill(row, h(".form-removed", words, back));
    }
    if (!isFolded(item)) return fill(row, h(".form-single", form.drawField(form, item), button("Remove", remove)));
    const inside = () => h(".form-inside", form.drawField(form, { ...item, isBare: true }), button("Remove", remove));
    return fill(row, fold(form, item, () => [name, " ", inWords(form, item, true)], inside, isNew));
  }

  return draw();
}

function isFolded({ shape, was }) {
  return FOLDED.includes(shape.kind) || was?.parts?.length > 0 || Array.isArray(was) || was?.length > LONGEST_UNFOLDED;
}
