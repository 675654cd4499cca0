// The view of one request. What it asks is fetched once, and only its status is polled.

import { link, withQuery } from "./address.js";
import { answering } from "./answering.js";
import { call } from "./api.js";
import { titleOf, whatIsAsked } from "./asked.js";
import { cancelControl } from "./cancel.js";
import { isSoon, timeLeft } from "./deadline.js";
import { empty, fill, h, heading, pill, redraw } from "./dom.js";
import { backToInbox } from "./inbox-place.js";
import { summary } from "./outcome.js";
import { forgetSent, listen, untoldQuestion } from "./sent.js";

const FOR_EVER_MS = 1e11;
const NOTHING_KEPT = "Nothing is kept of it, or it is not yours to see. One that is over is kept for 30 days.";

function deadline({ until }, now) {
  if (until === null || until - now > FOR_EVER_MS) return h("span.faint", "no time limit");
  return h(isSoon(until - now) ? "span.soon" : "span.faint", timeLeft(until - now));
}

/** Draws a request that has been fetched. One that is over has its outcome first. */
function opened(request, reopen) {
  const standing = h("span"), left = h("span");
  const answers = answering(request, reopen);
  const asked = whatIsAsked(request, answers.correction);
  const cancel = cancelControl(request.event);
  const element = h("article.stack", { "aria-label": `Request ${request.id}` },
    h("header",
      h("h1", titleOf(request)),
      h("p", standing, left, h("span.faint", `${request.id} for ${request.role}`))),
    request.status.stage === "open" ? [asked, answers.element] : [answers.element, asked],
    cancel.element);
  let latest = request.status;

  function draw(status = latest, now = null) {
    latest = status;
    const [tone, title] = summary(request, status);
    redraw(standing, [tone, title], () => pill(tone, title));
    if (now) fill(left, deadline(status, now));
    left.hidden = status.stage !== "open";
    element.classList.toggle("over", status.stage !== "open");
    answers.draw(status);
  }
  draw(request.status, request.now);
  return { element, draw, cancel, asked: request.asked };
}

/** The view at `#inbox/ID`. */
export function request(id) {
  const path = `requests/${encodeURIComponent(id)}`;
  const body = h("", h("p.faint", `Loading ${id}…`));
  let shown = null;
  let replies = 0; // to answers. A poll that began before one is older than it
  let hasLeft = false;
  const stopListening = listen(id, (asked, status) => {
    if (asked !== shown?.asked) return;
    if (status) replies += 1;
    shown.draw(status);
  });

  function reopen() {
    forgetSent(id);
    shown = null;
    fill(body, h("p.faint", `Loading ${id}…`));
  }

  /** After a lost reply it is the question that was answered, even if a newer one has its id. */
  async function load() {
    const found = await call(withQuery(path, { asked: untoldQuestion(id) }));
    if (hasLeft) return;
    if (found.id !== id) return location.replace(link(`inbox/${found.id}`)); // a repeat waits for this doubt
    shown = opened(found, reopen);
    fill(body, shown.element);
  }

  async function poll() {
    const [polled, before] = [shown, replies];
    const { status, now } = await call(withQuery(`${path}/status`, { asked: polled.asked }));
    if (!hasLeft && polled === shown && before === replies) shown.draw(status, now);
  }

  async function update(frame) {
    try {
      await (shown ? poll() : load());
      await shown?.cancel.update(frame);
    } catch (error) {
      if (error.status !== 404) throw error;
      const isGone = shown !== null || untoldQuestion(id) !== undefined;
      shown = null;
      forgetSent(id);
      if (isGone || !body.querySelector(".empty")) fill(body, heading(id), empty("No such request", NOTHING_KEPT));
    }
  }

  function leave() {
    hasLeft = true;
    stopListening();
  }
  const element = h(".request", h("a.back", { href: backToInbox() }, "← Inbox"), body);
  return { element, title: id, update, leave };
}
