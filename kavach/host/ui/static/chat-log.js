// Draws the messages of one conversation, each with its reply.

import { link } from "./address.js";
import { knownOf } from "./chat-outbox.js";
import { announceChange, removeMessage } from "./chat-store.js";
import { standingOf } from "./chat-words.js";
import { fill, h, pill, redraw } from "./dom.js";
import { inline, lines } from "./text.js";
import { drawValue } from "./values.js";
import { moment } from "./words.js";

const NEAR_END = 60; // pixels, within which the log follows what is added
const SPOKEN = 1000; // characters of a reply
const NO_TEXT = "Done. The reply has no text.";

/** `resend(message)` sends one that was held back. `show(messages, emptyWords)` draws what has changed. */
export function chatLog(resend) {
  const list = h("ol"), hint = h("p.faint.hint"), voice = h(".unseen", { role: "status" });
  // A screen reader hears each reply once and whole, from `voice`, and not piece by piece.
  const asLog = { role: "log", "aria-live": "off", "aria-label": "Conversation", tabindex: 0 };
  const scroller = h(".log", asLog, hint, list);
  let turns = new Map(), height = 0;
  const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - height < NEAR_END;

  /** A phone's keyboard, or a longer message, takes room from the log. */
  function onResize() {
    if (isAtEnd()) scroller.scrollTop = scroller.scrollHeight;
    height = scroller.clientHeight;
  }
  new ResizeObserver(onResize).observe(scroller);

  function show(messages, emptyWords) {
    const before = turns, follows = isAtEnd() || !before.has(messages.at(-1)?.key);
    turns = new Map(messages.map((message) => [message.key, before.get(message.key) ?? turn(message, resend)]));
    for (const [key, { element }] of before) {
      if (!turns.has(key)) element.remove();
    }
    [...turns.values()].forEach(({ element }, i) => {
      if (list.children[i] !== element) list.insertBefore(element, list.children[i] ?? null);
    });
    const words = messages.length ? "This browser keeps your latest messages until you log out." : emptyWords;
    redraw(hint, words, () => words);
    const spoken = messages.map((message) => turns.get(message.key).update(message)).filter((each) => each !== null);
    const isOutdated = spoken.length || [...before.keys()].some((key) => !turns.has(key));
    if (isOutdated) fill(voice, spoken.filter(Boolean).map((each) => h("p", each)));
    if (follows) scroller.scrollTop = scroller.scrollHeight;
    height = scroller.clientHeight;
  }

  return { elements: [scroller, voice], scroller, show, isAtEnd };
}

/** A message and its reply. `update` gives what a screen reader is to say now, or null if that is as before. */
function turn(first, resend) {
  const steps = h(".steps"), draft = h(".draft"), result = h(".result"), note = h(".standing"), foot = h("footer");
  const reply = h(".said", h("span.unseen", "Reply:"), steps, draft, result, note, foot);
  const text = first.text === null ? h("i", `The ${first.param} is secret, and is not shown.`) : lines(first.text);
  const mine = h(".said.mine", h("span.unseen", "You:"), text, h("time", moment(first.at)));
  let lastSpoken = first.ending ? spokenOf(first, standingOf(first)) : "";

  function update(message) {
    const standing = standingOf(message), soFar = message.ending ? "" : knownOf(message.key).draft;
    const { tone, label, words, reason, detail, isHeld } = standing;
    drawSteps(steps, message.steps ?? []);
    redraw(draft, soFar, () => soFar && lines(soFar));
    redraw(result, message.ending?.result ?? null, () => message.ending?.result && drawResult(message));
    redraw(note, [words, reason, detail, isHeld, message.isEarlier], () => drawStanding(message, standing, resend));
    redraw(foot, [tone, label, message.event], () => drawFoot(message, standing));
    const spoken = spokenOf(message, standing), isNew = spoken !== lastSpoken;
    lastSpoken = spoken;
    return isNew ? spoken : null;
  }

  return { element: h("li", mine, reply), update };
}

function spokenOf({ ending }, { label, words }) {
  if (ending?.result?.view) return "Reply: a value, in the conversation";
  if (ending?.result) return `Reply: ${ending.result.text.slice(0, SPOKEN) || NO_TEXT}`;
  return words ? [label, ...words].filter(Boolean).join(" ") : "";
}

/** Steps are only ever added, until all give way to the ending. */
function drawSteps(element, steps) {
  if (steps.length < element.children.length) fill(element);
  for (const { text, call, verdict } of steps.slice(element.children.length)) {
    const made = !call.startsWith("Ai.") && h("p.faint", h("code", call), ": ", inline(verdict));
    element.append(h("", text && lines(text), made));
  }
}

function drawResult({ event, ticket, ending: { result } }) {
  if (result.view) return drawValue(result.view, `chat/results/${encodeURIComponent(event)}?ticket=${ticket}`);
  return result.text ? lines(result.text) : h("p.faint", NO_TEXT);
}

/** The page's own words are set apart, so that no text of a model can pass for them. */
function drawStanding(message, { tone, words = [], reason, detail, isHeld }, resend) {
  const earlier = message.isEarlier && "An earlier message was the same, so this is the reply to that one.";
  const sentences = words.filter(Boolean).join(" ");
  return [
    sentences && h(`p.note.${tone}`, sentences),
    reason && h("blockquote", lines(reason)),
    earlier && h("p.faint", earlier),
    detail && h("details", h("summary", "Details"), lines(detail)),
    isHeld && drawChoices(message, resend),
  ];
}

function drawChoices(message, resend) {
  function remove() {
    removeMessage(message.key);
    announceChange();
  }
  const send = h("button", { type: "button", onclick: () => resend(message) }, "Send now");
  return h(".actions", send, h("button.quiet", { type: "button", onclick: remove }, "Remove"));
}

function drawFoot({ key, event }, { tone, label }) {
  const to = { href: link(`events/${event}`), "data-key": key, "aria-label": `Timeline of ${event}` };
  return [label && pill(tone, label), event && h("a", to, event)];
}
