// The words for what the server says of a timeline's steps.

import { cost, moment, number, plural, span } from "./words.js";

const ORIGINS = { schedule: "woken by its schedule", webhook: "woken by a webhook", mailbox: "woken by a mail" };
const OUTCOMES = {
  running: "running",
  waiting: "waiting",
  suspended: "suspended",
  failed: "failed",
  refused: "refused",
  not_run: "not run",
  cancelled: "cancelled",
  cut_off: "cut off",
  lost: "end not kept",
};
const TONES = { running: "running", waiting: "waiting", failed: "failed", refused: "failed", not_run: "failed" };
const WAITS = {
  turn: "Wait for its turn",
  event: "Wait for another event",
  timer: "Sleep",
  signal: "Wait for a signal",
  room: "Wait for room under a limit",
  operator: "Paused by an operator",
  service: "Wait for a server",
};
const ANSWERS = { approved: "approved by", denied: "denied by", happened: "settled by" };
const SETTLED = {
  happened: "it happened",
  approved: "it did not happen, and may run",
  denied: "it did not happen, and must not",
};
const NOTICEABLE_MS = 100;

export const whatWoke = (origin) => ORIGINS[origin];

/** A request whose use is `unknown` may be billed, so it counts like one with no price. */
export const costOf = (use) => cost({ ...use, unpriced: use.unpriced + use.unknown });

export function tokensOf(use) {
  if (use.unknown) return use.tokens ? `over ${number(use.tokens)}` : "unknown";
  return `${use.estimated ? "about " : ""}${number(use.tokens)}`;
}

export function labelOf(step) {
  switch (step.kind) {
    case "model":
      return step.in_place_of ? `Fallback to ${step.model}` : `${verbOf(step)} ${step.model}`;
    case "try":
      return `Try ${step.number}`;
    case "tool":
      return step.hands_to ? `Handoff to ${step.hands_to}` : `Tool ${step.name}`;
    case "wait":
      return step.waits_for === "person" ? `Wait for ${step.role}` : WAITS[step.waits_for];
    case "instructions":
      return step.number > 1 ? `Instructions ${step.number}` : "Instructions";
    case "resumed":
      return "Restart";
    case "store":
      return "Conversation";
    default:
      return step.name.replace(/^tool\./, "Approval of ");
  }
}

function verbOf({ name, reask }) {
  return { "Ai.embed": "Embed with", "Ai.count_tokens": "Count tokens of" }[name] ?? (reask ? "Re-ask" : "Ask");
}

/** How a step ended or stands, unless it simply went well. */
export function outcomeOf(step) {
  if (step.state === "failed" && step.status) return `status ${step.status}`;
  if (step.timed_out) return "timed out";
  if (step.kind === "wait" && step.state === "lost") return "over";
  if (step.verdict_kind === "would_refuse") return "would be refused";
  if (step.verdict_kind === "settled") return "had happened";
  return OUTCOMES[step.state];
}

export function toneOf(step) {
  if (step.verdict_kind === "would_refuse" || step.state === "cut_off") return "failed";
  if (step.state !== "done") return TONES[step.state] ?? "stopped";
  if (step.kind === "wait" || step.timed_out) return "waiting";
  return ["model", "try"].includes(step.kind) ? "model" : "done";
}

/** The line below a step's name. */
export function reasonOf(step) {
  if (step.kind === "resumed") return "The event went on from its journal.";
  if (step.kind === "wait") return joined(step.name, step.is_about_doubt && "to say what happened", deadlineOf(step));
  if (step.kind === "try") return joined("waited" in step && `after ${span(step.waited)}`, step.gist);
  const tries = step.will_try_again ? "waits to try again" : step.tries && `${step.tries} tries`;
  const results = !step.gist && step.tool_results && `with ${plural(step.tool_results, "tool result")}`;
  const refusal = step.verdict ?? (step.verdict_kind !== "settled" && step.reason);
  return joined(tries, !step.verdict && peopleOf(step), refusal || step.gist || results, deadlineOf(step));
}

const joined = (...words) => words.filter(Boolean).join(" · ");

function deadlineOf({ until, state }) {
  return until && ["waiting", "suspended"].includes(state) && `until ${moment(until)}`;
}

function peopleOf({ answers = [], who }) {
  const named = answers.map(({ answer, by }) => (by ? `${ANSWERS[answer]} ${by}` : "nobody answered in time"));
  return named.join(", ") || (who && `answered by ${who}`);
}

export function doubtOf({ answer, who, is_open }) {
  if (answer) return `It was in doubt. ${who} has said that ${SETTLED[answer]}.`;
  return is_open ? "In doubt: it may have happened. An operator must say." : "It ended in doubt.";
}

/** Names and words, for an opened step. */
export function factsOf(step) {
  const { numbers, sent, began } = step;
  const facts = [
    ["Began", new Date(began).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })],
    ["Call", step.id],
    ["In place of", step.in_place_of],
    ["Instructions", step.instructions && (step.instructions > 1 ? `number ${step.instructions}, above` : "above")],
    ["Also sent", step.tool_results && `${plural(step.tool_results, "tool result")}, above`],
    ["Sent after", sent - began >= NOTICEABLE_MS && span(sent - began)],
    ["Used", step.use && useOf(step.use)],
    ["Verdict", step.verdict ?? step.reason],
    ["Limit", numbers && `used ${numbers.used}, asked ${numbers.asked}, allowed ${numbers.allowed}`],
    ...(step.answers ?? []).map(answerOf),
    ["Cut off", step.state === "cut_off" && "It was stopped, or its process ended, before it had an outcome."],
  ];
  return facts.filter(([, words]) => words);
}

function useOf(use) {
  const tokens = `${number(use.input)} tokens in, ${number(use.output)} out`;
  const known = use.input + use.output > 0 && `${tokens} · ${use.unpriced ? "no known price" : cost(use)}`;
  const estimate = use.estimated > 0 && "estimated, since the provider did not report it all";
  return joined(known, estimate, use.unknown > 0 && "a try with no reply may be billed, and its use is not known");
}

function answerOf({ answer, by, role, at, reason }) {
  return [role, joined(peopleOf({ answers: [{ answer, by }] }), moment(at), reason)];
}
