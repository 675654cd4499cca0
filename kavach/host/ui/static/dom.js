// Makes every element. A string becomes a text node, and the page's policy forbids parsing any as markup.

import { marked, spelled } from "./text.js";

const READ_BY_PEOPLE = new Set(["title", "aria-label", "placeholder", "alt"]);

/**
 * An element, as in `h("a.row", {href}, "text", child)`. With no tag it is a `div`.
 * Attributes that are false, null or undefined are left out, and so are such children and empty ones.
 */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (READ_BY_PEOPLE.has(key) && value) element.setAttribute(key, spelled(String(value)));
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  return fill(element, children);
}

/** Replaces what an element holds. */
export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity).filter(Boolean)) {
    for (const piece of typeof child === "string" ? marked(child) : [child]) content.append(piece);
  }
  element.replaceChildren(content);
  return element;
}

const drawn = new WeakMap();

/** Draws again only when `data` has changed, and keeps the focus on the element with the same `data-key`. */
export function redraw(element, data, draw) {
  const now = JSON.stringify(data);
  if (drawn.get(element) === now) return;
  drawn.set(element, now);
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, draw());
  if (key) focusOn(key, element);
}

/** Gives the focus to the element with this `data-key`, if there is one. */
export function focusOn(key, within = document) {
  within.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export const heading = (title, words) => h(".heading", h("h1", title), words && h("p", words));
export const pill = (kind, words = kind) => h(`span.pill.${kind}`, words);
export const stat = (label, value) => h(".stat", h("span", label), h("b", value));

/** What stands in the place of a list or a view that has nothing to show. */
export function empty(title, ...words) {
  return h(".empty", h("img", { src: new URL("icon.svg", import.meta.url), alt: "" }), h("h2", title), h("p", words));
}

/** A call as Kavach shows it, with its name and its texts set apart. */
export function code(text) {
  const [, name = "", rest = text] = text.match(/^([\w.]+)(\(.*)$/s) ?? [];
  const parts = rest.split(/("(?:[^"\\]|\\.)*")/s);
  return h("code", name && h("b", name), parts.map((part, i) => (i % 2 ? h("span.text", part) : part)));
}
