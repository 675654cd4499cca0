// Shows what a request asks: the call with its arguments, the rule, and the event that makes it.

import { withQuery } from "./address.js";
import { h } from "./dom.js";
import { doubtFacts } from "./doubt.js";
import { card, eventFact, fact } from "./facts.js";
import { hiddenNotice, inline, lines } from "./text.js";
import { drawValue, isBrief } from "./values.js";
import { moment, sentence } from "./words.js";

const CALL_TITLES = { call: "The call", tool: "What the assistant asks for", review: "The value", doubt: "The call" };

/** What the view is headed with. */
export function titleOf({ kind, method, reviewed, is_plan: isPlan }) {
  if (kind === "review") return `Check this ${reviewed ?? "value"}`;
  if (isPlan) return "Follow this plan";
  if (kind === "tool") return `Use the tool ${method.replace(/^tool\./, "")}`;
  if (kind === "after_success") return `Is this ${method} a retry?`;
  return kind === "call" ? method : `Did ${method} happen?`;
}

/** A programmer's words, in which backticks mark code. */
const withCode = (text) => h(".lines", text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? h("code", part) : part)));

function denialNote({ by, reason }) {
  return h(".note.failed",
    h("p", h("b", inline(by), " denied this call before."), " An operator has had it asked again."),
    lines(sentence(reason)));
}

function ruleFact({ kind, rule }) {
  if (kind === "call") return fact("Rule", rule ? h("code", rule) : "Every such call needs approval.");
  if (!rule) return null;
  if (kind === "tool") return fact("Why", withCode(rule));
  return fact(kind === "review" ? "About" : "Why", lines(rule));
}

/** Long ones are folded, since they mostly repeat the call, and would push the answer far down. */
function eventArguments(view, draw) {
  return h("details.of-event", { open: isBrief(view) }, h("summary", "The event's arguments"), draw(view));
}

/** The parts of the view that never change. `correction` is a review's form. */
export function whatIsAsked(request, correction) {
  const { id, asked, kind, doc, doubt, values, notes, denials = [] } = request;
  const path = withQuery(`requests/${encodeURIComponent(id)}/values`, { asked });
  const draw = (view) => drawValue(view, request.is_whole ? path : undefined);
  const call = [doc && h(".doc", withCode(doc)), draw(values.arguments)];
  return [
    hiddenNotice(values.hidden, values.hidden_in_event),
    denials.map(denialNote),
    notes && h(".note.waiting", lines(sentence(notes))),
    doubt ? doubtFacts(request, call, draw) : card(CALL_TITLES[kind] ?? "The call that waited", call, correction),
    card(doubt ? "Where it comes from" : `Why it ${request.is_whole ? "is" : "was"} asked`,
      h("dl", ruleFact(request), fact("Asked", moment(asked)), eventFact(request.event, request.handler)),
      values.event?.size > 0 && eventArguments(values.event, draw)),
    request.is_cut && h("p.faint", "Once a request is over, only the start of a long call is kept."),
  ];
}
