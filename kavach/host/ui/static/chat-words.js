// Where a message stands, in words.

import { goesOut, isUnsent, knownOf, outage } from "./chat-outbox.js";
import { plural } from "./words.js";

const QUOTED = 200; // characters, up to which a program's own words are not folded away

const WAITS = {
  person: ({ role }) => `It waits for a person in ${role} to approve.`,
  doubt: () => "A call may or may not have happened. It waits for an operator to find out.",
  pause: () => "The agent is paused. It goes on once an operator resumes it.",
  cancel: () => "An operator is cancelling it.",
  turn: () => "It waits for its turn, behind an earlier message.",
  signal: () => "It waits for a signal from another event.",
  agent: () => "It waits for another agent.",
  timer: () => "It waits for a timer.",
  worker: () => "It waits for a worker. None is running.",
  other: () => "It goes on by itself when its wait is over.",
};

/** For each kind of failure, a label and a sentence. */
const TROUBLES = {
  denied: ({ role }) => ["Denied", `A person in ${role} did not approve this.`],
  expired: ({ role }) => ["Not approved", `It was not approved by ${role} in time.`],
  limit: () => ["Refused", "This would break one of the agent's limits."],
  refused: () => ["Refused", "The agent refused this, or was not allowed to do it."],
  cancelled: () => ["Cancelled", "An operator cancelled this."],
  provider: () => ["Failed", "The agent got no answer from its model. The provider may be down or busy."],
  model: () => ["Failed", "The agent's request to its model failed."],
  no_key: () => ["Failed", "The server has no key for the agent's model."],
  unfit: () => ["Failed", "The model gave no answer that the agent could use."],
  budget: () => ["Failed", "The assistant used up its budget before it had an answer."],
  too_long: () => ["Failed", "The conversation is too long for the model."],
  guard: () => ["Refused", "One of the assistant's guards stopped this."],
  said: () => ["Failed", "The agent could not do this."],
  error: () => ["Failed", "The agent ended with an error."],
};

const STOPS = {
  panic: "A bug in the agent's program stopped this.",
  set_aside: "This could not be finished, and is set aside until an operator decides.",
  stopped: "Kavach had to stop this before it had a reply.",
};

const carriedOut = (effects) => effects && `Before that, it had carried out ${plural(effects, "action")}.`;

function failed(trouble) {
  const [label, sentence] = TROUBLES[trouble.kind](trouble);
  const doubt = trouble.inDoubt && "One of its calls may or may not have happened.";
  const { kind, reason, detail } = trouble;
  const more = kind === "said" && detail.length <= QUOTED ? { reason: detail } : { reason, detail };
  return { tone: "failed", label, words: [sentence, carriedOut(trouble.effects), doubt], ...more };
}

function stopped({ kind, detail, effects, mayGoOn }) {
  const later = mayGoOn && "It is kept and may yet go on, so do not send it again.";
  const words = [STOPS[kind], carriedOut(effects) || "It may have done part of the work.", later];
  return { tone: "failed", label: "Stopped", words, detail };
}

function refused({ isConflict, detail }) {
  if (!isConflict) return { tone: "failed", label: "Not sent", words: ["Nothing ran."], reason: detail };
  const words = ["Nothing ran. The agent does this only once, and an earlier message has already asked for it."];
  return { tone: "failed", label: "Not sent", words, detail };
}

function lost({ event, isDurable }) {
  const why = isDurable
    ? "Kavach has no record of this any more."
    : "The server has restarted, and this agent keeps no journal.";
  const what = event ? "It had arrived, but how it ended is not known." : "Whether it arrived is not known.";
  return { tone: "waiting", label: "Not known", words: [why, what, "Check before you send it again."] };
}

function ended(message) {
  const { ending } = message;
  if (ending.state === "done") return {};
  if (ending.state === "failed") return failed(ending.trouble);
  if (ending.state === "stopped") return stopped(ending.trouble);
  return ending.state === "refused" ? refused(ending) : lost(message);
}

function heldBack({ secrets }) {
  const words = secrets.length
    ? `Kavach did not find this message. Type ${secrets.join(" and ")} again to send it. It will not run twice.`
    : "This message has not reached Kavach, and is too old to go out by itself.";
  return { tone: "waiting", label: "Not sent", words: [words], isHeld: true };
}

function reconnecting({ ticket, event }) {
  const unsure = ticket ? "It is not known yet whether this arrived. It will not run twice." : "It is not sent yet.";
  const words = [event ? "Your message has arrived." : unsure];
  return { tone: "waiting", label: "Reconnecting…", words, detail: outage };
}

/** `{tone, label, words, reason, detail}`: a colour, a word or two, sentences, a quote, and what is folded away. */
export function standingOf(message) {
  if (message.ending) return ended(message);
  const { news, delay, isSending } = knownOf(message.key);
  if (outage && (message.ticket || goesOut(message))) return reconnecting(message);
  if (isUnsent(message) && !goesOut(message)) return heldBack(message);
  if (delay) return { tone: "waiting", label: "Trying again…", words: ["Kavach cannot take it yet."], detail: delay };
  if (isSending || isUnsent(message)) return { tone: "queued", label: "Sending…" };
  if (!news?.waits) return { tone: "queued", label: "Checking…" };
  const words = news.waits.map((wait) => WAITS[wait.kind](wait));
  if (words.length) return { tone: "waiting", label: "Waiting", words };
  const tools = [...new Set(news.tools)].join(", ");
  return { tone: "running", label: tools ? `Using ${tools}…` : "Working…" };
}
