// A file write, as the change that it makes to what the file held when the request was made (diffs.py).

import { h } from "./dom.js";
import { mark } from "./text.js";
import { moment, number, plural } from "./words.js";

const SIGNS = { "+": ["added", "+"], "-": ["removed", "−"], " ": ["kept", ""] };
const IF_IT_CHANGES = {
  replace: "If it changes before this is approved, the request is made again.",
  edit: "If it has changed by the time this runs, nothing is written.",
  append: "This goes after whatever it holds by then.",
};
const NO_DIFF = {
  binary: "it was not UTF-8 text",
  text: "the new content is not text",
  "too much": "it or the new content is too large",
};
const UNKNOWN = "What the file holds is not known: the agent may not freely read it, or it is no plain file.";

/** `draw` draws the lines, and the content that the call writes. */
export function drawChange(view, draw) {
  const [lines, content] = view.parts;
  const isCompared = lines.kind === "lines";
  const words = [h("b", summary(view, isCompared)), " ", basis(view, isCompared)];
  const masks = view.has_masks && " Secrets are masked, so a change from one to another does not show.";
  const head = h("p.about-file", words, masks);
  if (!isCompared) return h(".change", head, draw(content));
  const label = view.way === "append" ? "Only the text that is added" : "The whole new text";
  const asItIs = h("details", h("summary", label), draw(content));
  return h(".change", head, view.added + view.removed > 0 && draw(lines), asItIs);
}

function summary({ way, held, size, added, removed, has_masks }, isCompared) {
  if (held === "nothing") return "Makes a new file.";
  if (isCompared && !added && !removed) return has_masks ? "No change can be seen." : "Changes nothing.";
  if (isCompared) return `Adds ${plural(added, "line")} and removes ${number(removed)}.`;
  const verb = way === "append" ? "Adds to" : "Replaces all of";
  if (held === "unknown") return `${verb} the file, if there is one.`;
  return size === undefined ? `${verb} the file.` : `${verb} a file of ${plural(size, "byte")}.`;
}

function basis({ way, held, at }, isCompared) {
  if (held === "unknown") return UNKNOWN;
  const when = way === "edit" ? "when the agent looked" : `on ${moment(at)}`;
  const ifItChanges = h("span.while-open", ` ${IF_IT_CHANGES[way]}`);
  if (held === "nothing") return [`There was none ${when}.`, ifItChanges];
  if (isCompared) return [`Compared with the file as it was ${when}.`, ifItChanges];
  return [`That is how it was ${when}. There is no diff, as ${NO_DIFF[held]}.`, ifItChanges];
}

/** One line of a diff, or a stretch of lines that stay as they are. */
export function drawLine(view, draw) {
  if (view.kind === "same") return h(".same-lines", `${plural(Number(view.value), "line")} unchanged`);
  const [kind, sign] = SIGNS[view.sign], [text] = view.parts;
  const ending = view.ending !== "\n" && mark("space", view.ending ? "CR↵" : "no line break at the end");
  return h(`.diff-line.${kind}`,
    h("span.place", String(view.number)),
    h("span.sign", { role: "img", "aria-label": kind }, sign),
    h(".content", text.size > 0 && draw(text), ending));
}
