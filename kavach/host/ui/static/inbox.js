// A card stays where it is once its request is settled, so no other button slides under a pointer that is about to click.

import { call, explain } from "./api.js";
import { doubtChoices, doubtFacts } from "./doubt.js";
import { code, empty, fill, h, heading, number, pill, redraw, span } from "./dom.js";

export function inbox() {
  const cards = new Map();
  const list = h(".stack"), rest = h("");
  return {
    element: h("", heading("Inbox", "Calls that wait for a person. None runs until it is approved."), list, rest),
    update({ requests, count, now, you, problems }) {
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

function card(request) {
  const { place, id, asked, doubt } = request;
  const left = h("span.left"), note = h("p.wrong", { role: "alert" }), outcome = h(".outcome", { tabindex: -1 });
  const reason = h("input", { placeholder: "Reason, if you deny", "aria-label": `Reason for ${id}`, maxlength: 1000 });
  const button = (kind, word, onclick) => h(kind, { "aria-label": `${word} ${id}`, onclick }, word);
  const approve = () => answer({ approved: true }, pill("done", "Approved"));
  const deny = () => answer({ approved: false }, pill("failed", "Denied"));
  const happened = (result) => answer({ happened: true }, pill("done", "It happened"), result);
  const refuse = (words) => fill(note, words);
  const actions = !request.may_answer ? h("p.faint", `Only ${request.role} can answer.`)
    : doubt ? doubtChoices(request, { reason, button, approve, deny, happened, refuse })
    : h(".actions", reason, button("button.deny", "Deny", deny), button("button.main", "Approve", approve));
  const gone = doubt ? "Answered elsewhere, or asked anew below" : "Answered elsewhere, or withdrawn";
  let isAnswered = false;

  function settle(...words) {
    outcome.style.minHeight ||= `${actions.offsetHeight}px`;
    actions.replaceWith(fill(outcome, words));
    element.classList.add("settled");
  }

  /** `result` is JSON text. It goes as it was typed, since a number that JavaScript has read may have lost digits. */
  async function answer(said, verdict, result) {
    if (isAnswered) return;
    isAnswered = true;
    try {
      const body = JSON.stringify({ place, id, asked, ...said, reason: reason.value });
      const { later } = await call("answer", result ? `${body.slice(0, -1)},"result":${result}}` : body);
      fill(note);
      settle(verdict, later);
      outcome.focus();
    } catch (error) {
      isAnswered = false;
      fill(note, explain(error));
    }
  }

  const link = h("a", { href: `#events/${place}/${request.event}` }, `${request.agent}-${request.event}`);
  const element = h("article.card.request", { "aria-label": `Request ${id}` },
    h("header", h("h2", id), doubt && pill("failed", doubt.has_happened ? "happened" : "may have happened"), pill("waiting", `for ${request.role}`), left),
    h(".call", code(doubt?.call ?? request.call)),
    h("dl",
      doubt ? doubtFacts(request) : [h("dt", "Rule"), h("dd", request.why ? h("code", request.why) : "Every such call needs approval")],
      h("dt", "Event"), h("dd", link, " ", request.sent && code(request.sent))),
    actions, note);

  function update(latest, now, isUnsure) {
    const ms = request.until - now;
    left.textContent = ms > 1e11 ? "no time limit" : `${span(Math.max(ms, 0))} left`;
    left.classList.toggle("soon", ms < 600_000);
    if (isAnswered) return;
    if (!latest) {
      if (actions.isConnected && !(isUnsure && ms > 0)) settle(pill("stopped", ms > 0 ? gone : "Ran out of time"));
    } else if (outcome.isConnected) { // its store could not be read for a while
      outcome.replaceWith(actions);
      element.classList.remove("settled");
    }
  }
  return { element, update };
}
