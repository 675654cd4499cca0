// A call in doubt began, and nobody knows whether it happened. This shows what to look up, and takes the finding.

import { fill, h } from "./dom.js";
import { card, eventFact, fact } from "./facts.js";
import { inline, lines } from "./text.js";
import { drawValue } from "./values.js";
import { sentence } from "./words.js";

const TWICE = "If it did happen after all, it then happens twice.";
const KEY_MAY_BE_UNKNOWN = "The service knows it only if the program sent it. Look by the arguments too.";
const NOT_FOUND = "I looked it up, and it did not happen";

/** For each kind of doubt: its three answers, each with its label, what follows, and the button that gives it. */
const CHOICES = {
  doubt: {
    happened: ["It happened", "Nothing runs. A repeat gets the result that you give.", "Record that it happened"],
    denied: ["It did not happen, and must not", "Nothing runs. A repeat by its event is denied.", "Forbid a repeat"],
    approved: [
      "It did not happen, and may run",
      `The call runs when its event repeats it, as after a restart or a resend. ${TWICE}`,
      "Allow a repeat",
    ],
  },
  repeat: {
    happened: [
      "It happened",
      "The waiting call does not run. It gets the result that you give.",
      "Record that it happened",
    ],
    denied: ["It did not happen, and must not", "The waiting call does not run. It is denied.", "Deny the call"],
    approved: ["It did not happen, so run it", `The waiting call runs. ${TWICE}`, "Run the call again"],
  },
  after_doubt: {
    happened: [
      "The earlier call happened",
      "It is not repeated. The waiting call goes on too, unless it may be a retry: then you are asked about that.",
      "Record it, and go on with the waiting call",
    ],
    denied: ["It did not happen, and neither must run", "The waiting call is denied, as is a repeat.", "Deny both"],
    approved: [
      "It did not happen, so run the waiting call",
      "The waiting call goes on. If the earlier one did happen after all, both then have.",
      "Run the waiting call",
    ],
  },
  after_success: {
    happened: ["It is the same call again", "It does not run. It gets the result that you give.", "Give it the result"],
    denied: ["It must not run", "It does not run. It is denied.", "Deny the call"],
    approved: ["It is another call, so run it too", "It goes on, and both calls then have happened.", "Run it too"],
  },
};

function exactly(ms) {
  return new Date(ms).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
}

function attemptFact({ began, approvers }, at) {
  const people = approvers.map(([role, who], nth) => [nth ? " and " : ", approved by ", inline(who), ` (${role})`]);
  return fact(`Attempt ${at + 1}`, `Began ${exactly(began)}`, people);
}

function warning({ kind, doubt }) {
  if (kind === "after_success") {
    return h("p.note.failed.while-open", h("b", "An earlier call happened."), " The later one may be a retry of it.");
  }
  return h(".note.failed.while-open",
    h("p", h("b", "This call may or may not have happened."), " Look it up in the service that it went to."),
    doubt.supposed && lines(sentence(doubt.supposed)));
}

function comparison({ kind, doubt }) {
  const { rows, unsure, are_compared } = doubt.differences;
  if (kind === "repeat" && !rows.length) return h("p", "It repeats that call.");
  if (!are_compared) return h("p", "The two calls cannot be compared argument by argument.");
  const cell = (view) => h("td", view ? drawValue(view) : h("span.faint", "Absent, or too long for here"));
  const row = ({ name, earlier, waiting }) => h("tr", h("th", { scope: "row" }, name), cell(earlier), cell(waiting));
  return [
    rows.length > 0 && h("table.differences",
      h("caption", "Where the two differ"),
      h("thead", h("tr", ["Argument", "Earlier", "Waiting"].map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", rows.map(row))),
    unsure.length > 0 && h("p", `Too little of the earlier call is kept to compare ${unsure.join(", ")}.`),
    !rows.length && !unsure.length && h("p", "The two look alike. They may differ in a secret."),
  ];
}

/** What to look up, and the call that waits. `call` shows the request's own call, and `draw` any of its values. */
export function doubtFacts(request, call, draw) {
  const { kind, method, doubt, values } = request;
  const isOwnCall = kind === "doubt" || (kind === "repeat" && !doubt.differences.rows.length);
  const facts = h("dl",
    fact("Method", h("code", method)),
    doubt.call_key && fact("Call key", h("code.key", doubt.call_key), h("p.faint", KEY_MAY_BE_UNKNOWN)),
    doubt.attempts.map(attemptFact),
    doubt.event && doubt.event !== request.event && eventFact(doubt.event));
  const waiting = h("p.while-open", kind === "doubt" ? "No repeat of it waits now." : "A repeat of this call waits.");
  return [
    warning(request),
    card(kind === "after_success" ? "The earlier call" : "What to check",
      facts, isOwnCall ? [call, waiting] : draw(values.earlier)),
    !isOwnCall && card("The later call", comparison(request), call),
  ];
}

/** None is chosen at first, a choice sends nothing, and the one that runs a call must be confirmed besides. */
export function doubtChoices(request, reason, result, give) {
  const choices = CHOICES[request.kind];
  const isSure = h("input", { type: "checkbox" });
  const sureness = request.kind === "after_success" ? "I checked, and both calls are wanted" : NOT_FOUND;
  const further = { happened: h("", result.element), approved: h("label.option", isSure, sureness), denied: h("") };
  const submit = h("button", { onclick: () => give(chosen, chosen === "happened" ? result : null) });
  let chosen = null;
  let state = { isReady: false, underWay: [] };

  function option([answer, [label, follows]]) {
    const radio = h("input", { type: "radio", name: "finding", onchange: () => choose(answer) });
    return h(".finding", h("label.option", radio, h("span", h("b", label), h("small", follows))), further[answer]);
  }
  const question = request.kind === "after_success" ? "What is the waiting call?" : "What did you find?";
  const options = h("fieldset", h("legend", question), Object.entries(choices).map(option));
  options.addEventListener("change", () => allow(state));

  function choose(answer) {
    chosen = answer;
    isSure.checked = false;
  }

  function allow(latest) {
    state = latest;
    for (const [answer, part] of Object.entries(further)) part.hidden = answer !== chosen;
    fill(submit, chosen ? choices[chosen][2] : "Choose one of the three");
    options.disabled = state.underWay.length > 0;
    submit.disabled = options.disabled || !state.isReady || !chosen || (chosen === "approved" && !isSure.checked);
  }
  const note = h("label.field", h("span", "Note ", h("small", "(optional, such as where you looked)")), reason);
  return { element: h(".choices", options, note, h(".actions", submit)), allow };
}
