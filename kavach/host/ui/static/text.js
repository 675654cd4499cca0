// Shows text that may come from an attacker. What could not be seen becomes a mark, which no typed text looks like.

import { HIDDEN } from "./hidden.js"; // the server's own rule, from kavach/syntax/hidden.py
import { number, plural } from "./words.js";

const HIDDEN_RUN = new RegExp(`(?:${HIDDEN}){1,200}`, "gu");
const SPACE = "[ \\t\\u00a0\\u1680\\u2009\\u202f\\u3000]";
const BLANK_LINES = `(?<=^|\\n)(?:${SPACE}*\\r?\\n){4,}`;
const MANY_SPACES = `${SPACE}{33,}`;

const hex = (character) => character.codePointAt(0).toString(16).toUpperCase();

function element(tag, className, pieces) {
  const made = Object.assign(document.createElement(tag), { className });
  for (const piece of pieces) made.append(piece);
  return made;
}

/** Words of the page's own among a value's text. `kind` is `hidden`, `space`, `mask` or `plain`. */
export function mark(kind, words, meaning = words) {
  const made = element("span", `mark ${kind}-mark`, [words]);
  if (kind === "plain") return made;
  made.setAttribute("role", "img");
  made.setAttribute("aria-label", meaning);
  return Object.assign(made, { title: meaning });
}

/** The pieces of a text: what `found` makes of each match of the pattern, and what `rest` makes of all else. */
function split(text, pattern, found, rest) {
  const pieces = [];
  let from = 0;
  for (const match of text.matchAll(pattern)) {
    pieces.push(rest(text.slice(from, match.index)), found(match));
    from = match.index + match[0].length;
  }
  return [...pieces, rest(text.slice(from))].flat().filter(Boolean);
}

function hiddenMark([run]) {
  const codes = [...run.matchAll(/(.)\1*/gsu)].map(([repeats, character]) => {
    const count = repeats.length / character.length;
    return `U+${hex(character).padStart(4, "0")}${count > 1 ? `×${count}` : ""}`;
  });
  return mark("hidden", codes.join(" "), `hidden: ${codes.join(" ")}`);
}

/** A text as strings and marks, with each hidden character by its code. */
export const marked = (text) => split(text, HIDDEN_RUN, hiddenMark, String);

/** The same as one string, for an attribute or a title. */
export function spelled(text) {
  return text.replace(HIDDEN_RUN, (run) => [...run].map((character) => `\\u{${hex(character)}}`).join(""));
}

function spacesMark(run) {
  const word = /^\t+$/.test(run) ? "tab" : "space";
  return mark("space", plural(run.length, word));
}

const breakMark = (ending) => (ending === "\n" ? mark("space", "↵", "line break") : mark("space", "CR↵", "CR LF"));

/** A name or a summary inside a sentence or a row. It stays on its line, and cannot reorder its neighbours. */
export function inline(text) {
  const pattern = new RegExp(`(?<breaks>(?:\\r?\\n)+)|${MANY_SPACES}`, "g");
  const found = ({ 0: run, groups }) => (groups.breaks ? breakMark("\n") : spacesMark(run));
  return element("bdi", "", split(text, pattern, found, marked));
}

/** A block of text with its line breaks, each line in its own direction. No long stretch of it is blank. */
export function lines(text) {
  return element("div", "lines", split(text, new RegExp(`${BLANK_LINES}|${MANY_SPACES}`, "g"), blankMark, marked));
}

function blankMark([run]) {
  const count = run.split("\n").length - 1;
  return count ? [mark("space", plural(count, "blank line")), "\n"] : spacesMark(run);
}

/** As `lines`, where every character counts: it also marks CR, blanks at either end, and these masks of secrets. */
export function exactLines(text, masks = []) {
  const literal = (mask) => mask.replace(/\W/g, "\\$&");
  const patterns = [BLANK_LINES, MANY_SPACES, `(?<edge>^${SPACE}+|${SPACE}+$)`, "(?<ending>\\r\\n|^\\n|\\n$)"];
  const pattern = new RegExp([...patterns, ...masks.map(literal)].join("|"), "g");
  function found(match) {
    const { edge, ending } = match.groups;
    if (edge) return element("span", "edge", [edge]);
    if (ending) return [breakMark(ending), "\n"];
    return masks.includes(match[0]) ? maskMark(match[0]) : blankMark(match);
  }
  return element("div", "lines", split(text, pattern, found, marked));
}

/** What stands for a secret, or for the value of a variable, as in `<env HOME>`. */
export function maskMark(mask = "<secret>") {
  return mark("mask", mask.slice(1, -1), `${mask.slice(1, -1)}, which is not shown`);
}

/** The warning for the top of a request. It is null if there is nothing to warn of. */
export function hiddenNotice(inCall, inEvent) {
  if (!inCall && !inEvent) return null;
  const counted = plural(inCall || inEvent, "hidden character");
  const also = inEvent ? `, and its event's arguments hold ${number(inEvent)}` : "";
  const where = inCall ? `This holds ${counted}${also}. ` : `The event's arguments hold ${counted}. `;
  const title = element("b", "", [where]);
  const words = "Hidden characters can carry data or disguise text. Each is marked by its code where it stands.";
  return element("p", "note failed hidden-notice", [title, words]);
}

/** A box cannot hold marks. So this goes after one, and repeats its text with them while it has any. */
export function watched(input) {
  const note = element("div", "watched", []);
  function update() {
    note.hidden = input.type === "password" || input.value.search(HIDDEN_RUN) < 0;
    note.replaceChildren(...(note.hidden ? [] : ["With its hidden characters:", lines(input.value)]));
  }
  input.addEventListener("input", update);
  update();
  return note;
}
