// The parts of a card that are about a call in doubt: one that began, and whose outcome nobody knows.

import { code, h } from "./dom.js";

const fact = (name, ...words) => [h("dt", name), h("dd", words)];

export function doubtFacts({ doubt, call, why }) {
  const attempt = ({ began, approved_by }, at) =>
    fact(`Attempt ${at + 1}`, new Date(began).toLocaleString(), approved_by.length > 0 && `, approved by ${approved_by.join(" and ")}`);
  return [
    fact("Why", why),
    doubt.call_key && doubt.attempts.map(attempt), // a restore only supposes some calls
    doubt.call_key && fact("Call key", h("code", doubt.call_key)),
    fact("Waiting", !doubt.is_waiting ? "Nothing yet. A repeat of it would wait." : doubt.is_repeat ? "A repeat of this call" : code(call)),
  ];
}

/** The question, and the words for settling, approving and denying. */
function wording({ has_happened, is_waiting, is_repeat }) {
  if (has_happened) {
    return ["This call happened. Another one, with other arguments, still waits.",
      "It is that call again", "It is another, so run it too", "It must not run"];
  }
  const question = "Look this call up in the service that it went to, and say what you found.";
  if (is_repeat) {
    return [question, "It happened", is_waiting ? "It did not happen, so run it" : "It did not happen, and may run", "It did not happen, and must not"];
  }
  return [question, "It happened", "It did not happen, so run the one that waits", "It did not happen, and neither must run"];
}

export function doubtChoices({ id, doubt }, { reason, button, approve, deny, happened, refuse }) {
  const type = doubt.result_type, isText = type === "String";
  const result = type && h("input", { placeholder: isText ? "Its result" : `Its result: ${type}, as JSON`, "aria-label": `Result of ${id}` });

  function settle() {
    if (!result) return happened();
    if (!result.value) return refuse(isText ? 'Give the result that the call had, or "" if it was empty.' : "Give the result that the call had.");
    if (isText) return happened(result.value === '""' ? result.value : JSON.stringify(result.value));
    try {
      JSON.parse(result.value);
    } catch {
      return refuse("The result is not JSON.");
    }
    happened(result.value);
  }

  const [question, toSettle, toApprove, toDeny] = wording(doubt);
  reason.placeholder = "Reason, if you like";
  return h(".choices",
    h("p", question),
    h(".actions", reason),
    h(".actions", result, button("button", toSettle, settle)),
    h(".actions", button("button", toApprove, approve), button("button.deny", toDeny, deny)));
}
