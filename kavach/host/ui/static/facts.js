// The cards and the named facts that a request's view is made of.

import { link } from "./address.js";
import { h } from "./dom.js";

export const card = (title, ...content) => h("section.card", h("h2", title), content);
export const fact = (name, ...content) => [h("dt", name), h("dd", content)];

/** An event, with a link to its timeline. */
export function eventFact(event, handler) {
  return fact("Event", h("a", { href: link(`events/${event}`) }, event), handler && [" ", h("code", handler)]);
}
