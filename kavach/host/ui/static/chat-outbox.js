// Sends messages in order, each once, and asks what has become of them. It goes on while another view shows.
//
// Each round asks about all that have not ended, and then sends the oldest that is known not to have arrived. So one
// short request is open at a time, and whatever is lost on the way, the next round puts right.

import { call, explain } from "./api.js";
import { addMessage, allMessages, announceChange, changeMessage, changes, hasEnded, latest } from "./chat-store.js";

const BUSY_MS = 200, IDLE_MS = 1000, HIDDEN_MS = 5000, PATIENCE_MS = 10_000;
const FRESH_MS = 600_000; // after which a message that never arrived is sent only if the person says so again
const AT_ONCE = 100;
const REFUSALS = [400, 404, 409, 413, 422]; // after which nothing has run, and a second try would fare the same

const known = new Map(); // by key, what only this tab knows of a message
let sender = null;
let timer = null, isInRound = false, isWanted = false;

/** Why the last round failed, as a sentence. It is empty while the server answers. */
export let outage = "";

/** `{news, draft, mark, secrets, wantedAt, isSending, delay}`. Until the server has spoken of it, it has no `news`. */
export function knownOf(key) {
  if (!known.has(key)) known.set(key, { draft: "", mark: "" });
  return known.get(key);
}

/** Whether it goes out by itself, if it has not arrived. */
export function goesOut(message) {
  const { secrets, wantedAt = message.at } = knownOf(message.key);
  return Date.now() - wantedAt < FRESH_MS && message.secrets.every((name) => secrets?.[name]);
}

/** Whether it is known to have made no event. */
export function isUnsent({ key, ticket, event, ending }) {
  return !ending && !event && (!ticket || knownOf(key).news?.state === "absent");
}

/** Takes a new message, with the values of its secrets. Says whether there was room to keep it. */
export function post(written, secrets) {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const key = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const at = Math.max(Date.now(), (allMessages().at(-1)?.at ?? 0) + 1);
  if (!addMessage({ ...written, key, at, secrets: Object.keys(secrets) })) return false;
  sendNow(key, secrets);
  return true;
}

export function sendNow(key, secrets) {
  Object.assign(knownOf(key), { secrets, wantedAt: Date.now() });
  announceChange();
  nextRound(0);
}

/** Makes sure that a round is to come. */
export function keepGoing() {
  if (timer === null && !isInRound) nextRound(0);
}

function nextRound(ms) {
  clearTimeout(timer);
  isWanted = isInRound;
  timer = isInRound ? null : setTimeout(round, ms);
}

/** A failed event is asked about once more after a reload, since an operator may have let it try again. */
const isOpen = (message) => !hasEnded(message) || (message.ending.state === "failed" && !knownOf(message.key).news);

async function round() {
  timer = null;
  if (!sender || !allMessages().some(isOpen)) return;
  isInRound = true;
  let pause;
  try {
    pause = await askAndSend();
    outage = "";
  } catch (error) {
    outage = explain(error);
    pause = error.status === 401 ? null : IDLE_MS;
  }
  isInRound = false;
  announceChange();
  if (pause !== null) nextRound(isWanted ? 0 : pause);
}

/** Gives the time until the next round. */
async function askAndSend() {
  const tickets = await ask(allMessages().filter((message) => message.ticket && isOpen(message)));
  outage = "";
  const next = allMessages().find((message) => isUnsent(message) && goesOut(message));
  if (next) return (await send(next.key, tickets)) ? 0 : IDLE_MS;
  if (document.hidden) return HIDDEN_MS;
  const isBusy = ({ key, ending }) => !ending && knownOf(key).news?.waits?.length === 0;
  return allMessages().some(isBusy) ? BUSY_MS : IDLE_MS;
}

function asked({ agent, handler, key, ticket, event, fields, param, text, steps }) {
  const given = text === null ? fields : { ...fields, [param]: text };
  const progress = { step: steps?.at(-1)?.id, mark: knownOf(key).mark };
  return { agent, handler, key, ticket, ...progress, ...(event ? { event } : { arguments: given }) };
}

/** Gives the tickets for what is sent next. */
async function ask(messages) {
  const some = messages.slice(0, AT_ONCE);
  const body = { sender, messages: some.map(asked) };
  const { news, tickets } = await call("chat/news", body, AbortSignal.timeout(PATIENCE_MS));
  some.forEach((message, i) => hear(message, news[i]));
  return messages.length > AT_ONCE ? ask(messages.slice(AT_ONCE)) : tickets;
}

/** The ticket is kept before anything goes out, so a message without one has surely not arrived. */
function withTicket(key, tickets) {
  const message = latest(key);
  if (!message || !isUnsent(message)) return null;
  const ticket = message.ticket ?? tickets[message.agent];
  if (ticket && changeMessage(key, { ticket })) return { ...message, ticket };
  const detail = ticket ? "This browser has no room to keep track of it." : "Its agent is no longer served.";
  changeMessage(key, { ending: { state: "refused", detail } });
  return null;
}

/** Says whether the next message may follow at once. */
async function send(key, tickets) {
  const message = withTicket(key, tickets), mine = knownOf(key);
  if (!message) return false;
  const body = { sender, ...asked(message) };
  body.arguments = { ...body.arguments, ...mine.secrets };
  Object.assign(mine, { news: null, isSending: true });
  try {
    hear(message, await call("chat/send", body));
  } catch (error) {
    if (error.status === 503) mine.delay = error.message;
    else if (REFUSALS.includes(error.status)) refuse(key, error);
    else throw error;
    return error.status !== 503;
  } finally {
    mine.isSending = false;
  }
  return true;
}

function refuse(key, { status, message }) {
  knownOf(key).secrets = null;
  changeMessage(key, { ending: { state: "refused", isConflict: status === 409, detail: message } });
}

function hear({ key, ending, steps = [] }, news) {
  const mine = knownOf(key);
  mine.news = news;
  if (news.state === "absent" || (news.state === "gone" && ending?.state === "failed")) return;
  Object.assign(mine, { secrets: null, delay: "" });
  const found = news.event ? { event: news.event, isEarlier: news.isEarlier } : {};
  if (news.waits) {
    Object.assign(mine, { draft: (news.isAdded ? mine.draft : "") + news.draft, mark: news.mark });
    const added = news.steps.filter((step) => !steps.some(({ id }) => id === step.id));
    changeMessage(key, { ...found, steps: [...steps, ...added], ending: null });
  } else {
    Object.assign(mine, { draft: "", mark: "" });
    const { state, result, trouble } = news;
    changeMessage(key, { ...found, steps: [], ending: { state, result, trouble } });
  }
}

changes.addEventListener("owner", () => {
  known.clear();
  sender = null;
  outage = "";
});
addEventListener("login", ({ detail: { you } }) => {
  sender = you.sends ? you.name : null;
  keepGoing();
});
document.addEventListener("visibilitychange", () => document.hidden || nextRound(0));
