// What an opened step of a timeline shows: its facts, and its texts, which are fetched only then.

import { withQuery } from "./address.js";
import { call, explain } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { inline, lines } from "./text.js";
import { factsOf } from "./timeline-words.js";
import { drawValue } from "./values.js";
import { plural } from "./words.js";

const HEADINGS = {
  text: "Instructions",
  shown: "Arguments",
  prompt: "Prompt",
  arguments: "Arguments",
  changed_to: "Arguments, as the program changed them",
  result: "Result",
  tools: "Tool calls",
  error: "Error",
};

/** Call `show` at each poll while it is open. It fetches the texts again only if they have changed. */
export function details(path) {
  const facts = h("dl.step-facts"), texts = h(".texts"), wrong = h("p.wrong", { role: "alert" });
  const parts = new Map();
  let version;

  async function show(step) {
    const known = factsOf(step);
    redraw(facts, known, () => known.map(([name, words]) => [h("dt", name), h("dd", inline(words))]));
    if (step.version === version) return;
    version = step.version;
    try {
      const reply = await call(withQuery(`${path}/step`, { key: step.key }));
      if (version === step.version) drawTexts(step, reply.parts);
      fill(wrong);
    } catch (error) {
      version = undefined;
      fill(wrong, explain(error));
    }
  }

  function drawTexts(step, given) {
    for (const part of given) {
      if (!parts.has(part.name)) parts.set(part.name, texts.appendChild(h(`section.part.${part.name}`)));
      redraw(parts.get(part.name), part, () => [h("h3", headingOf(step, part.name)), drawPart(part)]);
    }
  }

  return { element: h(".inside", facts, texts, wrong), show };
}

function headingOf({ kind }, name) {
  if (kind === "model" && name === "result") return "Answer";
  return kind === "tool" && name === "error" ? "What the model was told" : HEADINGS[name];
}

/** A value, a text, or both ends of a text with how much is left out, if that was counted. */
export function drawPart(part) {
  if ("value" in part) return drawValue(part.value);
  if (!("end" in part)) return h(".words", lines(part.text));
  const gap = h("p.left-out", `${part.left_out ? plural(part.left_out, "character") : "The middle is"} left out`);
  return h(".words", lines(part.text), gap, lines(part.end));
}
