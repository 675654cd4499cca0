// The views, and who may open each.
//
// A view is `{element, title, update(frame), leave()}`. `update` is called once a second, never twice at once, and may
// give a list of problems. `title` and `leave` may be left out.

import { address } from "./address.js";
import { chat } from "./chat.js";
import { agents } from "./controls.js";
import { empty, h, heading } from "./dom.js";
import { events } from "./events.js";
import { inbox } from "./inbox.js";
import { limits } from "./limits.js";
import { request } from "./request.js";
import { timeline } from "./timeline.js";
import { unfinished } from "./unfinished.js";

/** A person's first is where they land. `needs` says which token the others lack. */
const VIEWS = [
  {
    name: "inbox",
    label: "Inbox",
    isFor: (you) => you.approves || you.watches,
    needs: "a role, or one that watches",
    open: (id, you) => (id ? request(id) : inbox(you)),
  },
  { name: "chat", label: "Chat", isFor: (you) => you.sends, needs: "the right to send", open: (_, you) => chat(you) },
  { name: "events", label: "Timelines", isFor: () => true, open: (id) => (id ? timeline(id) : events()) },
  { name: "limits", label: "Limits", isFor: (you) => you.watches, needs: "the right to watch", open: limits },
  {
    name: "agents",
    label: "Agents",
    isFor: (you) => you.operates || you.watches,
    needs: "the role operator, or one that watches",
    open: (id, you) => (id ? unfinished(id, you) : agents(you)),
  },
];

export const viewsFor = (you) => VIEWS.filter((view) => view.isFor(you));

/** The view that the address names, with its `name`. */
export function openView(you) {
  const { name, id } = address();
  const view = VIEWS.find((each) => each.name === name);
  if (!view) return notice("Not found", "The page has nothing at this address.");
  if (!view.isFor(you)) {
    return notice(view.label, `You are logged in as ${you.name}. This needs a token with ${view.needs}.`);
  }
  const opened = view.open(id, you);
  opened.title ??= view.label;
  return Object.assign(opened, { name });
}

function notice(title, words) {
  return { element: h("", heading(title), empty("Nothing to show", words)), title, update() {} };
}
