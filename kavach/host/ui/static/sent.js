// The answers that this tab has sent to a request, and whether each has counted. They outlast a reload.
//
// An answer is noted before it is sent. If its reply is lost, the request's status tells: an answer that is among the
// request's has counted, and one that is not never will once the request is no longer open.

import { draft } from "./drafts.js";
import { post } from "./sending.js";

const flights = new Map(); // "sending" or "slow", for each answer whose reply this page still waits for
const marks = new Map(); // by the text of an answer that has a form
const listeners = new Map(); // by request

const nameOf = (id) => `sent ${id}`;
const keyOf = (id, { asked, answer, mark }) => JSON.stringify([id, asked, answer, mark]);
const allSent = (id) => draft.get(nameOf(id)) ?? [];

/** Replaces the note of an answer, or with no `changes` removes it. */
function note(id, sent, changes) {
  const others = allSent(id).filter((each) => keyOf(id, each) !== keyOf(id, sent));
  draft.set(nameOf(id), changes ? [...others, { ...sent, ...changes }] : others);
}

/** Tells apart answers that differ only in their form, which is not kept as it may hold a secret. */
function markOf(body) {
  if (!body.form) return "";
  const text = JSON.stringify(body.form);
  if (!marks.has(text)) marks.set(text, crypto.getRandomValues(new Uint32Array(3)).join(""));
  return marks.get(text);
}

/** `listener` is called when an answer to this request gets further, with the status if a reply has brought one. */
export function listen(id, listener) {
  listeners.set(id, listener);
  return () => listeners.get(id) === listener && listeners.delete(id);
}

/** Sends "approved", "denied" or "happened". Gives the `Refusal`, if the server turned it down unread. */
export async function send({ id, asked }, answer, body) {
  const sent = { asked, answer, mark: markOf(body) };
  const wasSent = allSent(id).some((each) => keyOf(id, each) === keyOf(id, sent));
  const advance = (stage, status) => {
    if (stage) flights.set(keyOf(id, sent), stage);
    else flights.delete(keyOf(id, sent));
    listeners.get(id)?.(asked, status);
  };
  const word = answer === "happened" ? { happened: true } : { approved: answer === "approved" };
  note(id, sent, {});
  advance("sending");
  const path = `requests/${encodeURIComponent(id)}/answer`;
  const { reply, refusal } = await post(path, { asked, mark: sent.mark, ...word, ...body }, () => advance("slow"));
  if (refusal && !wasSent) note(id, sent);
  if (reply) note(id, sent, { verdict: reply.counted ? "counted" : "late" });
  advance(null, reply?.status);
  return refusal;
}

function stateOf(id, sent, status) {
  const isIt = (given) => given.is_yours && given.answer === sent.answer && given.mark === sent.mark;
  if (sent.verdict === "counted" || status.answers.some(isIt)) return "counted";
  const flight = flights.get(keyOf(id, sent));
  if (flight === "sending") return flight;
  return sent.verdict === "late" || status.stage !== "open" ? "late" : (flight ?? "lost");
}

/** Each answer to this question, with its state: "sending", "slow", "lost", "counted" or "late". */
export function sentTo({ id, asked }, status) {
  const found = allSent(id).filter((sent) => sent.asked === asked);
  return found.map((sent) => {
    const state = stateOf(id, sent, status);
    if (!sent.isTold && ["counted", "late"].includes(state)) draft.set(nameOf(id), told(id, sent));
    return { answer: sent.answer, state };
  });
}

function told(id, sent) {
  return allSent(id).map((each) => (keyOf(id, each) === keyOf(id, sent) ? { ...each, isTold: true } : each));
}

/** When the question was asked whose answer the person has not yet heard about, if there is one. */
export const untoldQuestion = (id) => allSent(id).findLast((sent) => !sent.isTold)?.asked;

export const forgetSent = (id) => draft.forget(nameOf(id));
