// An operator's control to cancel an unfinished event: a button, a step to confirm, and then what happened.

import { call } from "./api.js";
import { code, focusOn, h, redraw } from "./dom.js";
import { draft, kept } from "./drafts.js";
import { post, sendingNote } from "./sending.js";
import { inline } from "./text.js";
import { number, plural, sentence } from "./words.js";

const OPEN = ["unfinished", "cancelling"];
const NO_EFFECT = "completed no call that changes something outside the agent";

/** Call `update(frame)` at each poll. The element stays empty for anyone who cannot cancel this event. */
export function cancelControl(id) {
  const path = `cancels/${encodeURIComponent(id)}`, draftName = `cancel ${id}`;
  const facts = h(""), controls = h(""), status = h("", { role: "status" });
  const named = { id: `cancel-${id}`, "data-key": draftName };
  const reason = kept(h("input", { maxlength: 1000, dir: "auto", ...named }), draftName);
  let event = null, knownAt = 0; // where it stands, or null if it is not this person's to cancel
  let order = null; // {stage, words, cancelled}
  let isAsking = draft.get(draftName) !== null;

  const isInUse = () => isAsking || order !== null;

  async function look() {
    const askedAt = performance.now();
    const latest = await call(isInUse() ? `${path}?calls` : path);
    if (askedAt < knownAt) return;
    [event, knownAt] = [latest.event, askedAt];
    draw();
  }

  async function update(frame) {
    if (frame.you.operates) await look();
  }

  /** For a list, which knows that the event is unfinished, and cannot ask about each at every poll. */
  function offer() {
    if (isInUse()) return;
    event = { state: "unfinished" };
    draw();
  }

  function ask(isOn) {
    [isAsking, order] = [isOn, null];
    if (!isOn) draft.forget(draftName);
    draw();
    focusOn(isOn ? draftName : `order ${id}`, controls);
    if (isOn) look().catch(() => {}); // the frame's next poll says why
  }

  async function send() {
    const mine = (order = { stage: "sending" });
    draw();
    const { reply, refusal, lost } = await post(path, { reason: reason.value }, () => {
      mine.stage = "slow";
      draw();
    });
    if (reply) [event, knownAt] = [reply.event, performance.now()];
    const stage = reply ? "done" : refusal ? "refused" : "lost";
    order = { stage, words: reply?.hitch ?? refusal?.message ?? lost, cancelled: reply?.cancelled };
    draw();
    status.scrollIntoView({ block: "nearest" });
  }

  function drawControls(isBusy, isReady) {
    const button = (kind, words, onclick, disabled) =>
      h(`button${kind}`, { type: "button", disabled, "data-key": kind && `order ${id}`, onclick }, words);
    if (!isAsking) return button(".deny", "Cancel the event…", () => ask(true));
    return h(".agent-asking",
      h("label", { for: reason.id }, "Reason for cancelling"),
      reason,
      h(".actions",
        button(".deny", `Cancel ${id}`, send, isBusy || !isReady),
        button("", order?.stage === "lost" ? "Close" : "Keep it", () => ask(false), isBusy)));
  }

  function draw() {
    const isOpen = OPEN.includes(event?.state), isBusy = ["sending", "slow"].includes(order?.stage);
    if (!isOpen) draft.forget(draftName);
    const isReady = Boolean(event?.done), isShown = isOpen && isAsking;
    redraw(facts, [isShown && event], () => isShown && drawQuestion(id, event));
    redraw(controls, [isOpen, isAsking, isBusy, isReady, order?.stage], () => isOpen && drawControls(isBusy, isReady));
    redraw(status, [order, isAsking, isInUse() && event], () => isInUse() && drawOutcome(id, order, event));
    element.hidden = !isOpen && !isInUse();
  }

  const element = h(".cancel", { hidden: true }, facts, controls, status);
  return { element, update, offer, isInUse };
}

/** Some calls under a title, or nothing if there are none. With `ids`, each leads to its request. */
function calls(title, { count, first, ids }) {
  const link = (id) => [h("a", { href: `#inbox/${id}`, "data-key": id }, id), " "];
  const items = first.map((shown, at) => h("li", ids && link(ids[at]), code(shown)));
  const rest = count > first.length && h("li", `and ${number(count - first.length)} more`);
  return count > 0 && h("", h("p", h("b", title)), h("ul.order-calls", items, rest));
}

/** Whether none of its calls may have had an effect, here or in another agent. */
function isHarmless({ in_doubt, under_way, sent, going_on }) {
  return [in_doubt, under_way, sent, going_on].every((some) => !some?.count);
}

function drawQuestion(id, event) {
  const { done, order } = event;
  return h(".cancel-question",
    h("h2", `Cancel ${id}?`),
    order && h("p.note.waiting", inline(order.by), " has begun to cancel it. Cancelling it again finishes that."),
    h("p", "It makes no further call, its requests are withdrawn, and its sender gets a failure. ",
      "It cannot go on afterwards, and ", h("b", "nothing that it has done is undone.")),
    !done && h("p.faint", "Looking up what it has done…"),
    done && [
      calls("Done, and stays done", done) || (isHarmless(event) && h("p", `So far it has ${NO_EFFECT}.`)),
      calls("Under way: cut off unless it ends in 3 seconds, and then in doubt", event.under_way),
      calls("In doubt, and stays so", event.in_doubt),
      calls("Sent to other agents: cancelled too, unless it has a key", event.sent),
    ]);
}

function drawOutcome(id, order, event) {
  const what = "your order to cancel", { stage, words, cancelled } = order ?? {};
  if (stage === "sending") return sendingNote(stage, what);
  if (stage === "slow") return sendingNote(stage, what, h("p", "A call that is under way first has 3 seconds to end."));
  if (cancelled?.length) return cancelled.map((each, at) => drawCancelled(each, at === 0));
  if (!OPEN.includes(event?.state)) return drawEnded(id, event, stage);
  if (stage === "refused") return h("p.note.failed", h("b", "Nothing was changed."), " ", words);
  const lastKnown = ` When last seen, ${id} had not ended. Sending it again is safe.`;
  if (stage === "lost") return sendingNote(stage, what, h("p", words, lastKnown));
  return words && h("p.note.waiting", h("b", `${id} has not ended yet.`), " ", sentence(words));
}

function drawCancelled(event, isFirst) {
  return h(".note.stopped.cancel-outcome",
    h("p", h("b", isFirst ? `${event.id} is cancelled.` : `${event.id}, which it had sent, is cancelled too.`),
      event.withdrawn > 0 && ` ${plural(event.withdrawn, "request")} withdrawn.`),
    drawRemains(event),
    calls("Sent to other agents, and goes on", event.going_on));
}

function drawRemains(event) {
  return [
    calls("Done, and not undone", event.done) || (isHarmless(event) && h("p", `It had ${NO_EFFECT}.`)),
    calls("In doubt: it may have happened", event.in_doubt),
  ];
}

/** For an event whose end no reply of this control has told of. */
function drawEnded(id, event, stage) {
  const lead = stage === "lost" ? "The reply to your order was lost. " : "";
  if (!event) return h("p.note.waiting", lead, `${id} is over, or no longer yours to see.`);
  if (event.state !== "cancelled") {
    const how = event.state === "done" ? "finished" : "failed";
    return h("p.note.waiting", lead, `${id} was not cancelled: it ${how} first.`);
  }
  const why = h("p", lead, h("b", inline(sentence(event.why))));
  return h(".note.stopped.cancel-outcome", why, event.done && drawRemains(event));
}
