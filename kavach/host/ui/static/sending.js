// Sends something that changes a store, and tells a refusal from a lost reply.

import { call, explain, Refusal } from "./api.js";
import { h } from "./dom.js";

const SLOW_MS = 2000;

/**
 * Posts the body, and calls `onSlow` if the reply is late. It never throws, and gives one of these:
 * `{reply}`; `{refusal}`, if nothing was changed; or `{lost}`, with a sentence, if the change may or may not be made.
 */
export async function post(path, body, onSlow) {
  const timer = setTimeout(onSlow, SLOW_MS);
  try {
    return { reply: await call(path, body) };
  } catch (error) {
    return error instanceof Refusal && error.status < 500 ? { refusal: error } : { lost: explain(error) };
  } finally {
    clearTimeout(timer);
  }
}

/** Says how far something such as "your approval" has got: it is `sending`, `slow` or `lost`. */
export function sendingNote(stage, what, ...more) {
  const words = {
    sending: [`Sending ${what}…`, ""],
    slow: [`Kavach has not confirmed ${what} yet.`, "It has been sent, so it cannot be called back."],
    lost: [`No reply came to ${what}.`, "Kavach may or may not have it."],
  };
  const [first, second] = words[stage];
  return h(`.note.${stage === "sending" ? "running" : "waiting"}`, h("p", h("b", first), " ", second), more);
}
