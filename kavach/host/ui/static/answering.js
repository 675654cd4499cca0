// The part of a request's view that changes: the way to answer, the answers on their way, and what then happened.

import { explain } from "./api.js";
import { approveOrDeny, reasonBox } from "./choices.js";
import { fill, h, redraw } from "./dom.js";
import { doubtChoices } from "./doubt.js";
import { correctionForm, resultForm } from "./form.js";
import { backToInbox, nextRequest } from "./inbox-place.js";
import { answerList, holdNote, isAboutDoubt, outcome } from "./outcome.js";
import { sendingNote } from "./sending.js";
import { send, sentTo } from "./sent.js";
import { watched } from "./text.js";

const DOUBLE_TAP_MS = 500; // for which whatever has just appeared under a finger takes no tap
const NOUNS = { approved: "approval", denied: "denial" };

function sentNote(request, status, { answer, state }) {
  const noun = isAboutDoubt(request) ? "answer" : NOUNS[answer];
  if (state === "counted") return h("p.counted", `Your ${noun} counted.`);
  if (state === "late") {
    const isOwn = status.answers.some(({ is_yours }) => is_yours);
    const why = isOwn ? "Another answer of yours got there first." : "The request no longer took an answer.";
    return h("p.note.failed", h("b", `Your ${noun} did not count.`), ` ${why}`);
  }
  const lost = "It was not among the answers when this page last heard from Kavach. It is safe to send it again.";
  const race = `A denial counts only if it gets there ${request.needed > 1 ? "before the last approval" : "first"}.`;
  return sendingNote(state, `your ${noun}`,
    state === "lost" && h("p", lost),
    state !== "sending" && noun === "approval" && h("p", race));
}

/** The link to the next request, which it looks for once it is shown. */
function nextLink(id) {
  const element = h(".actions.next");
  const inbox = () => h("a.button", { href: backToInbox() }, "Back to the inbox");
  let isWanted = false;
  async function show() {
    if (isWanted) return;
    isWanted = true;
    const later = new Promise((resolve) => setTimeout(resolve, DOUBLE_TAP_MS));
    const [next] = await Promise.all([nextRequest(id).catch(() => null), later]);
    fill(element, inbox(), next && h("a.button", { href: next.address }, "Next request"));
  }
  return { element, show };
}

/** Gives `{element, correction, draw(status)}`. `correction` is a review's form, which belongs under its value. */
export function answering(request, reopen) {
  const takesAnswers = request.may_answer && request.is_whole;
  const makeForm = isAboutDoubt(request) ? resultForm : request.kind === "review" && correctionForm;
  let status = request.status;
  let isReady = false;
  let timer = null;
  let counted = 0; // how many of this tab's answers are known to have
  let choices = null;
  const form = takesAnswers && makeForm ? makeForm(request, () => choices && draw()) : null;
  const reason = reasonBox(request);
  const makeChoices = isAboutDoubt(request) ? doubtChoices : approveOrDeny;
  choices = takesAnswers ? makeChoices(request, [reason, watched(reason)], form, give) : null;
  const state = h(".state", { role: "status", tabindex: -1 });
  const refused = h("p.wrong", { role: "alert" });
  const next = nextLink(request.id);
  const element = h("section.card.answering", { "aria-label": "Answer" },
    state, choices?.element, refused, next.element);

  async function give(answer, filled) {
    const more = filled ? filled.body() : {};
    if (!more) return;
    fill(refused);
    const refusal = await send(request, answer, { reason: reason.value, ...more });
    if (!refusal) return state.isConnected && state.focus();
    if (!filled?.refused(refusal)) fill(refused, `Nothing was changed. ${explain(refusal)}`);
  }

  function forgetDrafts() {
    if (status.answers.some((given) => given.is_yours && given.reason === reason.value.trim())) {
      reason.value = "";
      reason.dispatchEvent(new Event("input"));
    }
    form?.forget();
  }

  function drawState(sent) {
    const isOpen = status.stage === "open";
    redraw(state, [{ ...status, until: null }, sent], () => [
      sent.map((each) => sentNote(request, status, each)),
      answerList(request, status),
      outcome(request, status, reopen),
      holdNote(request, status),
      isOpen && !request.may_answer && h("p", `Only ${request.role} can answer.`),
    ]);
  }

  function ignoreTapsBriefly() {
    isReady = false;
    clearTimeout(timer);
    timer = setTimeout(() => {
      isReady = true;
      draw();
    }, DOUBLE_TAP_MS);
  }

  function draw(latest = status) {
    status = latest;
    const sent = sentTo(request, status);
    const inState = (...states) => sent.filter(({ state }) => states.includes(state)).map(({ answer }) => answer);
    const underWay = inState("sending", "slow");
    const hasApproved = status.answers.some(({ is_yours, answer }) => is_yours && answer === "approved");
    const isOpen = status.stage === "open";
    if (inState("counted").length > counted) {
      counted = inState("counted").length;
      forgetDrafts();
      ignoreTapsBriefly(); // since Deny may take the place of Approve
    }
    drawState(sent);
    form?.lock(!isOpen || underWay.length > 0);
    choices?.allow({ isReady, underWay, hasApproved });
    if (choices) choices.element.hidden = !isOpen;
    if (!isOpen || hasApproved) next.show();
  }

  ignoreTapsBriefly();
  return { element, correction: request.kind === "review" ? form?.element : null, draw };
}
