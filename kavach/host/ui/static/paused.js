// The banner above every view while an agent is paused.

import { h, redraw } from "./dom.js";
import { inline } from "./text.js";
import { moment } from "./words.js";

/** Such as `by kim since Jan 2, 9:30: the bank is down`. */
export function pauseInWords({ by, at, reason }) {
  return ["by ", inline(by), ` since ${moment(at)}`, reason ? [": ", inline(reason)] : "."];
}

/** `frame` is the server's reply, or null without a session. */
export function drawPauses(element, frame) {
  const pauses = frame?.paused ?? [], hasView = Boolean(frame?.you.operates || frame?.you.watches);
  redraw(element, [pauses, hasView], () => pauses.map((pause) => banner(pause, hasView)));
}

function banner(pause, hasView) {
  const name = hasView ? h("a", { href: "#agents", "data-key": `paused ${pause.agent}` }, pause.agent) : pause.agent;
  const said = pause.by ? [" ", pauseInWords(pause)] : ". What you send waits until it is resumed.";
  return h("p", name, h("b", " is paused"), said);
}
