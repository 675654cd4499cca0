// Requests to the server, and the session that they carry.

import { sentence } from "./words.js";

const SESSION = `kavach session ${location.pathname}`;
const PATIENCE_MS = 30_000;

export const session = {
  get: () => localStorage.getItem(SESSION) ?? "",
  set: (key) => localStorage.setItem(SESSION, key),
  clear: () => localStorage.removeItem(SESSION),
  /** Calls `then` when another tab logs in or out. */
  onChange: (then) => addEventListener("storage", ({ key }) => key === SESSION && then()),
};

/** The server said no. `problem` is its reply. With a status of 500 or more, part of the work may have been done. */
export class Refusal extends Error {
  constructor(problem) {
    super(sentence(problem.detail));
    this.status = problem.status;
    this.problem = problem;
  }
}

/** No whole reply came from Kavach, so what was sent may or may not have arrived. */
export class NoReply extends Error {
  constructor(message = "Kavach does not answer.") {
    super(message);
  }
}

function lost() {
  throw new NoReply(navigator.onLine ? undefined : "This device is offline.");
}

/** Gives the response, or throws `Refusal` or `NoReply`. With a body, an object or JSON text, it is a POST. */
export async function request(path, body, signal) {
  const headers = { "x-kavach-session": session.get(), "content-type": "application/json" };
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const options = { method: body ? "POST" : "GET", headers, body: text, signal };
  const response = await fetch(`api/${path}`, options).catch(lost);
  if (response.ok) return response;
  if (response.headers.get("content-type") !== "application/problem+json") {
    if (response.status === 413) throw new Refusal({ status: 413, detail: "this is too large for the server's proxy" });
    throw new NoReply(`Kavach does not answer properly (HTTP status ${response.status}).`);
  }
  throw new Refusal(await response.json().catch(lost));
}

/** The same, for a reply in JSON. Unless `signal` says otherwise, it gives up after half a minute. */
export async function call(path, body, signal = AbortSignal.timeout(PATIENCE_MS)) {
  return (await request(path, body, signal)).json().catch(lost);
}

/** An error, as a sentence. A fault of the page itself is not blamed on the server, and goes to the console too. */
export function explain(error) {
  if (error instanceof Refusal || error instanceof NoReply) return error.message;
  reportError(error);
  return `The page has a fault, and may not show everything: ${error.message}`;
}
