// A card stays where it is once its request is settled, so no other button slides under a pointer that is about to click.

import { call, explain } from "./api.js";
import { doubtChoices, doubtFacts } from "./doubt.js";
import { code, empty, fill, h, heading, pill, redraw } from "./dom.js";
import { moment, number, plural, span } from "./words.js";

export function inbox() {
  const cards = new Map();
  const list = h(".stack"), rest = h("");
  return {
    element: h("", heading("Inbox", "Calls that wait for a person. None runs until it is approved."), list, rest),
    async update({ you }) {
      const { requests, count, now, problems } = await call("inbox");
      const waiting = new Map(requests.map((request) => [`${request.place} ${request.id} ${request.asked}`, request]));
      for (const [key, request] of waiting) {
        if (!cards.has(key)) list.append(cards.set(key, card(request)).get(key).element);
      }
      for (const [key, each] of cards) each.update(waiting.get(key), now, problems.length > 0);
      redraw(rest, [cards.size, count, problems.length], () => {
        if (count > requests.length) return h("p.faint", `${number(count - requests.length)} newer requests follow as these are answered.`);
        const whose = you.roles && !you.watches ? ` for ${you.roles.join(" or ")}` : "";
        return !cards.size && !problems.length && empty("Nothing is waiting", `A request${whose} shows here as soon as an agent makes it.`);
      });
    },
  };
}

export function card(request) {
  const { place, id, asked, doubt, review, needed } = request;
  const tally = h(""), given = h("dd");
  const value = review && h("textarea.value", { "aria-label": `Value of ${id}`, spellcheck: "false", readonly: !request.may_answer });
  if (value) Object.assign(value, { value: review.value, rows: Math.min(review.value.split("\n").length, 20) });
  const left = h("span.left"), note = h("p.wrong", { role: "alert" }), outcome = h(".outcome", { tabindex: -1 });
  const reason = h("input", { placeholder: "Reason, if you deny", "aria-label": `Reason for ${id}`, maxlength: 1000 });
  const button = (kind, word, onclick) => h(kind, { "aria-label": `${word} ${id}`, onclick }, word);
  function approve() {
    if (!value || value.value === review.value) return answer({ approved: true }, pill("done", "Approved"));
    try {
      JSON.parse(value.value);
    } catch {
      return refuse("The value is not JSON.");
    }
    answer({ approved: true }, pill("done", "Corrected and approved"), value.value, "value");
  }
  const deny = () => answer({ approved: false }, pill("failed", "Denied"));
  const happened = (result) => answer({ happened: true }, pill("done", "It happened"), result);
  const refuse = (words) => fill(note, words);
  const actions = !request.may_answer ? h("p.faint", `Only ${request.role} can answer.`)
    : doubt ? doubtChoices(request, { reason, button, approve, deny, happened, refuse })
    : h(".actions", reason, button("button.deny", "Deny", deny),
      !request.not_again && button("button.main", "Approve", approve));
  const gone = doubt ? "Answered elsewhere, or asked anew below" : "Answered elsewhere, or withdrawn";
  let isAnswered = false;

  function settle(...words) {
    outcome.style.minHeight ||= `${actions.offsetHeight}px`;
    actions.replaceWith(fill(outcome, words));
    element.classList.add("settled");
    if (value) value.readOnly = true;
  }

  /** `result` is JSON text. It goes as it was typed, since a number that JavaScript has read may have lost digits. */
  async function answer(said, verdict, result, field = "result") {
    if (isAnswered) return;
    isAnswered = true;
    try {
      const body = JSON.stringify({ place, id, asked, ...said, reason: reason.value });
      const { later, is_open } = await call("answer", result ? `${body.slice(0, -1)},"${field}":${result}}` : body);
      fill(note);
      if (!is_open) [given.previousSibling, given].forEach((part) => part?.remove());
      settle(verdict, later);
      outcome.focus();
    } catch (error) {
      isAnswered = false;
      fill(note, explain(error));
    }
  }

  const link = h("a", { href: `#events/${place}/${request.event}` }, `${request.agent}-${request.event}`);
  const element = h("article.card.request", { "aria-label": `Request ${id}` },
    h("header", h("h2", id), doubt && pill("failed", doubt.has_happened ? "happened" : "may have happened"), pill("waiting", `for ${request.role}`), tally, left),
    review ? h("label.review", `Check this ${review.type}, and correct it if need be`, value) : h(".call", code(doubt?.call ?? request.call)),
    h("dl",
      !doubt && request.doc && [h("dt", "Does"), h("dd", request.doc)],
      doubt ? doubtFacts(request) : review ? request.why && [h("dt", "About"), h("dd", request.why)] : [h("dt", "Rule"), h("dd", request.why ? h("code", request.why) : "Every such call needs approval")],
      h("dt", "Event"), h("dd", link, " ", request.sent && code(request.sent)),
      request.sent_with.length > 0 && [h("dt", "Sent with"), h("dd", h("details", h("summary", `Show ${plural(request.sent_with.length, "argument")}`),
        request.sent_with.map(([name, text]) => h("p", code(`${name}: ${text}`)))))],
      needed > 1 && [h("dt", "Approved by"), given]),
    request.may_answer && request.not_again && h("p.faint", `${request.not_again}.`),
    actions, note);

  function update(latest, now, isUnsure) {
    const ms = request.until - now;
    left.textContent = ms > 1e11 ? "no time limit" : `${span(Math.max(ms, 0))} left`;
    left.classList.toggle("soon", ms < 600_000);
    if (latest && needed > 1) {
      redraw(tally, latest.answers, () => pill("waiting", `${latest.answers.length} of ${needed}`));
      redraw(given, latest.answers, () => !latest.answers.length ? "Nobody yet"
        : latest.answers.map(({ by, at, reason }) => h("", `${by}, ${moment(at)}`, reason && `: ${reason}`)));
    } else if (needed > 1) redraw(tally, null, () => "");
    if (isAnswered) return;
    if (!latest) {
      if (actions.isConnected && !(isUnsure && ms > 0)) settle(pill("stopped", ms > 0 ? gone : "Ran out of time"));
    } else if (outcome.isConnected) { // its store could not be read for a while
      outcome.replaceWith(actions);
      element.classList.remove("settled");
      if (value) value.readOnly = !request.may_answer;
    }
  }
  return { element, update };
}
