// Every element is made here. A string becomes a text node, and the page's policy forbids parsing any as markup.

// Characters that hide text or turn it around are spelled out.
const HIDDEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;
export const visible = (text) => text.replace(HIDDEN, (c) => `\\u{${c.codePointAt(0).toString(16).toUpperCase()}}`);

/** `h("a.row", {href}, "text", child)`. Children that are false, null or empty are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key === "style") Object.assign(element.style, value);
      else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
      else if (value !== false) element.setAttribute(key, value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter(Boolean);
  element.replaceChildren(...kept.map((child) => (typeof child === "string" ? visible(child) : child)));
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
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export const heading = (title, words) => h(".heading", h("h1", title), words && h("p", words));
export const empty = (title, ...words) => h(".empty", h("img", { src: "icon.svg", alt: "" }), h("h2", title), h("p", words));
export const pill = (kind, words = kind) => h(`span.pill.${kind}`, words);
export const stat = (label, value) => h(".stat", h("span", label), h("b", value));

/** A call as Kavach shows it, with its name and its texts set apart. */
export function code(text) {
  const [, name = "", rest = text] = text.match(/^([\w.]+)(\(.*)$/s) ?? [];
  const parts = rest.split(/("(?:[^"\\]|\\.)*")/s);
  return h("code", name && h("b", name), parts.map((part, i) => (i % 2 ? h("span.text", part) : part)));
}

export const number = (n) => Number(n).toLocaleString("en", { maximumFractionDigits: 4 });
export const plural = (n, word) => `${number(n)} ${word}${n === 1 ? "" : "s"}`;
export const moment = (ms) => new Date(ms).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export function dollars(n) {
  const digits = n && n < 0.1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return `$${n.toLocaleString("en", digits)}`;
}

/** A sum of costs, of which `unpriced` have no known price. */
export const cost = (sum) => (!sum.unpriced ? dollars(sum.cost) : sum.cost ? `over ${dollars(sum.cost)}` : "unknown");

export function span(ms) {
  const s = Math.floor(ms / 1000), m = Math.floor(s / 60), hours = Math.floor(m / 60);
  if (ms < 1000) return `${Math.round(Math.max(ms, 0))} ms`;
  if (s < 60) return `${(ms / 1000).toFixed(s < 10 ? 1 : 0)} s`;
  if (m < 60) return `${m} min ${s % 60} s`;
  return hours < 24 ? `${hours} h ${m % 60} min` : `${number(Math.floor(hours / 24))} d ${hours % 24} h`;
}
