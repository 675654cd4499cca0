// A card stays where it is once its request is settled, so no other button slides under a pointer that is about to click.

import { call, explain } from "./api.js";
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
        const whose = you.roles ? ` for ${you.roles.join(" or ")}` : "";
        return !cards.size && !problems.length && empty("Nothing is waiting", `A request${whose} shows here as soon as an agent makes it.`);
      });
    },
  };
}

function card(request) {
  const { place, id, asked } = request;
  const left = h("span.left"), note = h("p.wrong", { role: "alert" }), outcome = h(".outcome", { tabindex: -1 });
  const reason = h("input", { placeholder: "Reason, if you deny", "aria-label": `Reason for ${id}`, maxlength: 1000 });
  const button = (kind, word, approved) => h(kind, { "aria-label": `${word} ${id}`, onclick: () => answer(approved) }, word);
  const actions = h(".actions", reason, button("button.deny", "Deny", false), button("button.main", "Approve", true));
  let isAnswered = false;

  function settle(...words) {
    outcome.style.minHeight ||= `${actions.offsetHeight}px`;
    actions.replaceWith(fill(outcome, words));
    element.classList.add("settled");
  }

  async function answer(approved) {
    if (isAnswered) return;
    isAnswered = true;
    try {
      const { later } = await call("answer", { place, id, asked, approved, reason: reason.value });
      fill(note);
      settle(approved ? pill("done", "Approved") : pill("failed", "Denied"), later);
      outcome.focus();
    } catch (error) {
      isAnswered = false;
      fill(note, explain(error));
    }
  }

  const link = h("a", { href: `#events/${place}/${request.event}` }, `${request.agent}-${request.event}`);
  const element = h("article.card.request", { "aria-label": `Request ${id}` },
    h("header", h("h2", id), pill("waiting", `for ${request.role}`), left),
    h(".call", code(request.call)),
    h("dl",
      h("dt", "Rule"), h("dd", request.why ? h("code", request.why) : "Every such call needs approval"),
      h("dt", "Event"), h("dd", link, " ", request.sent && code(request.sent))),
    actions, note);

  function update(latest, now, isUnsure) {
    const ms = request.until - now;
    left.textContent = ms > 1e11 ? "no time limit" : `${span(Math.max(ms, 0))} left`;
    left.classList.toggle("soon", ms < 600_000);
    if (isAnswered) return;
    if (!latest) {
      if (actions.isConnected && !(isUnsure && ms > 0)) settle(pill("stopped", ms > 0 ? "Answered elsewhere, or withdrawn" : "Ran out of time"));
    } else if (outcome.isConnected) { // its store could not be read for a while
      outcome.replaceWith(actions);
      element.classList.remove("settled");
    }
  }
  return { element, update };
}
