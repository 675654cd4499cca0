// One request in the inbox, as a link to it. A row keeps its height whatever becomes of the request.

import { isSoon, timeLeft } from "./deadline.js";
import { h, pill, redraw } from "./dom.js";
import { addressOf } from "./inbox-place.js";
import { inline } from "./text.js";
import { number } from "./words.js";

const DOUBTS = { again: "May have happened", after: "Follows a doubt", besides: "May be a repeat" };

/** `update` takes the server's latest word on the request, and `end` the words for one that it no longer lists. */
export function requestRow(first, onclick) {
  const what = h(".what"), due = h(".due"), values = h(".brief"), facts = h(".about");
  const attributes = { href: addressOf(first.id), "data-key": first.id, onclick };
  const anchor = h("a.request-row", attributes, what, " ", due, " ", values, " ", facts);

  function update(request) {
    const { method, review, doubt, left, is_paused: isPaused } = request;
    anchor.classList.remove("over");
    redraw(what, [method, review], () => inline(review || method.replace(/^tool\./, "Assistant: ")));
    redraw(values, [request.values, request.left_out], () => brief(request));
    redraw(facts, [doubt, request.role, request.approvals, request.is_approved_by_you], () => about(request));
    say(left === null ? "No deadline" : isPaused ? `Paused, ${timeLeft(left)}` : timeLeft(left));
    due.classList.toggle("soon", left !== null && !isPaused && isSoon(left));
  }

  function end(words) {
    anchor.classList.add("over");
    due.classList.remove("soon");
    say(words);
  }

  function say(words) {
    redraw(due, words, () => words);
  }

  update(first);
  return { element: h("li", anchor), position: first.position, update, end };
}

function brief({ values, left_out: leftOut }) {
  const shown = values.map(([name, value]) => [h("span", name && h("small", inline(name), " "), inline(value)), " "]);
  return [shown, leftOut > 0 && h("small", `and ${number(leftOut)} more`)];
}

function about({ id, kind, doubt, role, approvals, needed, is_approved_by_you: isYours }) {
  return [
    kind === "doubt" && pill("failed", DOUBTS[doubt] ?? "In doubt"),
    kind === "review" && pill("running", "Review"),
    needed > 1 && pill(isYours ? "done" : "waiting", `${approvals} of ${needed}${isYours ? ", with yours" : ""}`),
    " ",
    h("small", inline(role), ` · ${id}`),
  ];
}
