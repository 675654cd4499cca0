// What surrounds every view: the links, who is logged in, the tab's title, and problems.

import { h, redraw } from "./dom.js";
import { drawPauses } from "./paused.js";
import { spelled } from "./text.js";
import { viewsFor } from "./views.js";
import { number, plural, sentence } from "./words.js";

const $ = (selector) => document.querySelector(selector);
let lastCount;

/** `frame` is the server's reply, or null without a session. */
export function drawFrame(frame, view) {
  $(".top nav").hidden = $(".you").hidden = !frame;
  const title = view?.title ? `${spelled(view.title)} · Kavach` : "Kavach";
  document.title = frame?.count ? `(${number(frame.count)}) ${title}` : title;
  drawPauses($("#paused"), frame);
  if (!frame) return;
  const { you, project, count } = frame;
  redraw($("#project"), project, () => project);
  redraw($("#name"), you.name, () => you.name);
  redraw($(".top nav"), [you, count, view?.name], () => viewsFor(you).map((each) => tab(each, count, view?.name)));
  if (count > lastCount) $("#news").textContent = `${plural(count, "request")} waiting`;
  lastCount = count;
}

function tab({ name, label }, count, current) {
  const badge = name === "inbox" && count > 0 && [" ", h("span.count", number(count))];
  return h("a", { href: `#${name}`, "data-key": name, "aria-current": name === current && "page" }, label, badge);
}

/** Shows these sentences at the foot of the screen, in the place of any before. */
export function report(problems) {
  redraw($("#problems"), problems, () => [...new Set(problems)].map((words) => h("p", sentence(words))));
}
