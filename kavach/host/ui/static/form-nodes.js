// The parts of a form's value, and a value in a few words.

import { h } from "./dom.js";

const LONGEST_WORDS = 300, MOST_PARTS = 6, DEEPEST_WORDS = 2;
const CLOSED = { secret: "a secret", masked: "a text with a secret", long: "a very long value", misfit: "…" };

/** The node of a part of `outer`. */
export function nodeIn(outer, step, own) {
  const isSecret = outer.isSecret || own.isSecret, isPrivate = outer.isPrivate || isSecret;
  return { depth: outer.depth + 1, ...own, key: `${outer.key}/${step}`, isSecret, isPrivate };
}

/** The nodes of a record's fields or a tuple's items. A field that the value has never had is left out. */
export function partsOf(form, outer, parts, was) {
  const nodes = parts.map(({ name, shape, doc, is_secret }, at) => {
    const label = outer.shape.kind === "tuple" ? (outer.labels?.[at] ?? `Part ${at + 1}`) : name;
    return nodeIn(outer, name, { label, doc, shape: form.shapes[shape], was: was?.[at], isSecret: is_secret });
  });
  return nodes.filter((node) => node.was?.closed !== "absent");
}

/** A node's value on one short line: as it was, or with `isNow` as it has been entered. */
export function inWords(form, node, isNow) {
  const parts = [wordsFor(form, node, isNow, 0)].flat().filter(Boolean);
  // Each part has its own direction, or a Hebrew text would turn the numbers after it around.
  return parts.map((words, at) => [at > 0 && " · ", h("bdi", shortened(words))]);
}

function shortened(words) {
  return words.length > LONGEST_WORDS ? `${words.slice(0, LONGEST_WORDS).toWellFormed()}…` : words;
}

function wordsFor(form, node, isNow, depth) {
  const { shape, was } = node;
  const entry = (suffix = "") => (isNow ? form.entries.get(node.key + suffix) : undefined);
  if (node.isPrivate || was?.closed) return CLOSED[was?.closed ?? "secret"];
  switch (shape.kind) {
    case "optional":
      if (entry("/:none") === "yes" || (was === null && !entry("/:none"))) return "none";
      return wordsFor(form, { ...node, shape: form.shapes[shape.of], was: was ?? undefined }, isNow, depth);
    case "union":
      return entry("/:variant") ?? was?.variant ?? "";
    case "record":
    case "tuple": {
      const parts = depth < DEEPEST_WORDS ? partsOf(form, node, shape.parts, was).slice(0, MOST_PARTS) : [];
      return parts.flatMap((part) => wordsFor(form, part, isNow, depth + 1));
    }
    case "list":
    case "map":
      return "a list";
    case "bool":
      return { true: "yes", false: "no" }[entry() ?? was] ?? "";
  }
  const text = entry() ?? was;
  return text === "" ? "empty" : (text ?? "");
}
