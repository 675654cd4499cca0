// Puts a request's status into words: who has answered, what is in the way, and what then happened.

import { link } from "./address.js";
import { h } from "./dom.js";
import { inline, lines } from "./text.js";
import { moment, plural, sentence } from "./words.js";

export const isAboutDoubt = ({ kind }) => ["doubt", "repeat", "after_doubt", "after_success"].includes(kind);
export const approvalsIn = (status) => status.answers.filter(({ answer }) => answer === "approved").length;

/** For each stage: its tone, its title, and what it means for the call. */
const STAGES = {
  withheld: ["waiting", "Not asked yet", "It is from a backup. It is asked again once an operator lets its call run."],
  behind_repeat: ["running", "A repeat is under way", "This takes no answer until that repeat has ended."],
  other_request: ["waiting", "Waits for another answer", "has not run. It now waits for another request."],
  not_run_yet: ["waiting", "Not run yet", "has not started. Limits come first, and may hold or refuse it."],
  started: ["running", "Running", "has started, and has no result yet."],
  interrupted: ["waiting", "Started, with no result yet", "has started, and its event is not running now."],
  ran: ["done", "It ran", "ran, and gave:"],
  failed: ["failed", "It failed", "was made, and ended so:"],
  unknown: ["failed", "Outcome unknown", "began, and Kavach does not know how it ended."],
  settled: ["done", "Not run again", "did not run. It got this result instead:"],
  denied: ["stopped", "Denied", "does not run."],
  expired: ["stopped", "Ran out of time", "does not run, since the request was not decided in time."],
  not_approved: ["stopped", "It did not run", "was denied under another request, or that one ran out of time."],
  refused: ["failed", "Refused, so it did not run", "was refused by the agent's rules:"],
  withdrawn: ["stopped", "Withdrawn", "did not run, since its event stopped waiting for it."],
  replaced: ["stopped", "No longer asked", "no longer waits for this request."],
  cancelled: ["stopped", "Cancelled", "did not run, since its event was cancelled."],
  dropped: ["stopped", "Dropped", "did not run, since an operator dropped its event."],
};
const WITHOUT_SUBJECT = ["withheld", "behind_repeat"];
const WITH_TEXT = ["ran", "failed", "settled", "refused"];
const WITH_HOLD = ["open", "other_request", "not_run_yet", "interrupted", "withheld"];

/** What an approval leads to where no call runs. */
const PASSED_ON = {
  review: ["done", "Handed over", "The handler got the value:"],
  tool: ["done", "Allowed", "The assistant was told to go ahead. The event's timeline shows how that went."],
};

/** What is known today of a call that was in doubt. */
const FINDINGS = {
  open: ["failed", "In doubt", "The call may or may not have happened. An operator has to look it up."],
  repeating: ["running", "Being repeated", "The call was in doubt, and a repeat of it is under way."],
  repeated: ["done", "Repeated with success", "The call was in doubt, and a repeat of it has succeeded."],
  happened: ["done", "It happened", "The call was in doubt. An operator found that it happened."],
  did_not_happen: ["stopped", "It did not happen", "The call was in doubt. An operator found that it did not happen."],
  forbidden: ["stopped", "It did not happen, and must not", "An operator has forbidden a repeat of the call."],
};

/** The tone, the title and a sentence for where a request stands. */
export function summary(request, status) {
  const { stage, finding } = status;
  if (stage === "open") return openSummary(request, status);
  if (stage === "doubt_only" && finding === "open") {
    return ["failed", "Asked anew", "The call is still in doubt, but the question has changed since this one."];
  }
  if (finding && stage === "unknown" && isAboutDoubt(request)) return afterAnotherAttempt(request, finding);
  if (finding && ["unknown", "doubt_only"].includes(stage)) return FINDINGS[finding];
  if (stage === "doubt_only") return ["stopped", "No longer asked", "Nothing more is kept about this call."];
  if (stage === "ran" && PASSED_ON[request.kind]) return PASSED_ON[request.kind];
  const [tone, title, words] = STAGES[stage];
  const subject = isAboutDoubt(request) ? "The call that waited" : "The call";
  return [tone, title, WITHOUT_SUBJECT.includes(stage) ? words : `${subject} ${words}`];
}

/** For a call that an operator let run after a doubt, and that ended in doubt itself. */
function afterAnotherAttempt({ kind }, finding) {
  const [tone, title, words] = FINDINGS[finding];
  const lead = kind === "repeat" ? "It was then run again" : "The call that waited was then run";
  const isAgain = kind === "repeat" && finding === "open";
  return [tone, isAgain ? "In doubt again" : title, `${lead}, and that attempt gave no sure result. ${words}`];
}

function openSummary(request, status) {
  if (request.kind === "after_success") return ["failed", "May be a retry"];
  if (isAboutDoubt(request)) return ["failed", "In doubt"];
  const progress = `${approvalsIn(status)} of ${plural(request.needed, "approval")}`;
  return ["waiting", request.needed > 1 ? progress : `Waits for ${request.kind === "review" ? "review" : "approval"}`];
}

/** What keeps the event from going on, if that matters at this stage. */
export function holdNote({ agent, kind }, { hold, stage, finding }) {
  const mayRepeat = stage === "doubt_only" && finding === "did_not_happen";
  if (!hold || !(mayRepeat || WITH_HOLD.includes(stage))) return null;
  const why = hold.reason ? [": ", inline(hold.reason)] : ".";
  const resend = hold.can_be_resent ? " If it is sent again with its key, it goes on from this call." : "";
  const standsStill = stage === "open" && kind !== "doubt" ? ", and the time left stands still" : "";
  const words = {
    paused: [`No call starts${standsStill}, because `, inline(hold.who), ` has paused ${agent}`, why],
    stopped: ["Nothing runs yet, because its event is stopped", why],
    cancelled: ["Nothing will run, because ", inline(hold.who), " has cancelled its event", why],
    ended: `Its event has ended, so nothing runs now.${resend}`,
    idle: `${agent} is not running. It acts on an answer when it runs again.`,
  };
  return h("p.note.waiting", words[hold.hindrance]);
}

function verb(request, answer) {
  const ofDoubt = {
    happened: "found that it happened",
    approved: "found that it did not happen",
    denied: "found that it did not happen, and must not",
  };
  const ofRetry = { happened: "said that it is the same call", approved: "let it run too", denied: "denied it" };
  if (request.kind === "after_success") return ofRetry[answer];
  return isAboutDoubt(request) ? ofDoubt[answer] : answer;
}

/** Who has answered, when, and with what reason. */
export function answerList(request, { answers, elsewhere }) {
  const row = ({ by, is_yours, answer, at, reason, id }) =>
    h("li",
      h("b", is_yours ? "You" : inline(by)), ` ${verb(request, answer)}`,
      id && id !== request.id && [", in ", h("a", { href: link(`inbox/${id}`) }, id)],
      " ", h("time", moment(at)),
      reason && h(".reason", lines(reason)));
  const all = elsewhere ? [...answers, elsewhere] : answers;
  return all.length > 0 && h("ul.answers", { "aria-label": "Answers" }, all.map(row));
}

function particulars(request, { stage, text, who, numbers }) {
  if (stage === "cancelled") return h("p", "By ", inline(who), text ? [": ", inline(text)] : ".");
  if (!WITH_TEXT.includes(stage) || (stage === "ran" && request.kind === "tool")) return null;
  return [
    h("p.call", h("code", stage === "refused" ? sentence(text) : text)),
    numbers && h("p", `Used ${numbers.used}, asked for ${numbers.asked}, allowed ${numbers.allowed}.`),
  ];
}

/** The way to the next question about the call. One with the same id has no other address, so `reopen` shows it. */
function onward(request, { then, finding }, reopen) {
  if (!then) return null;
  const words = finding === "open" ? `Open the doubt ${then}` : `Open ${then}`;
  if (then === request.id) return h("button", { onclick: reopen, "data-key": "then" }, words);
  return h("a.button", { href: link(`inbox/${then}`), "data-key": "then" }, words);
}

/** What became of a request that takes no answer, or whom an open one still waits for. */
export function outcome(request, status, reopen) {
  if (status.stage === "open") {
    const more = request.needed - approvalsIn(status);
    return request.needed > 1 && h("p", `It waits for ${more} more ${more === 1 ? "person" : "people"}.`);
  }
  const [tone, title, words] = summary(request, status);
  const isStillInDoubt = status.finding === "open" && !["unknown", "doubt_only"].includes(status.stage);
  return h(`.note.outcome.${tone}`,
    h("h2", title),
    h("p", words),
    particulars(request, status),
    isStillInDoubt && h("p", "The earlier call is still in doubt."),
    onward(request, status, reopen));
}
