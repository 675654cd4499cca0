// The buttons that approve or deny a request, and what all ways of answering share.
//
// A way of answering is `{element, allow(state)}`. It is made once, never redrawn, and calls `give(answer, form)`.

import { h } from "./dom.js";
import { kept } from "./drafts.js";
import { plural } from "./words.js";

/** The box for a reason, which keeps its text through Back and a reload. */
export function reasonBox(request) {
  return kept(h("textarea", { rows: 1, maxlength: 1000, dir: "auto" }), `reason ${request.id}`);
}

/** Approve and Deny. Deny stays within reach while an approval is on its way, since it may get there first. */
export function approveOrDeny(request, reason, correction, give) {
  const approve = h("button.main", { onclick: () => give("approved", correction) }, "Approve");
  const deny = h("button.deny", { onclick: () => give("denied") }, "Deny");
  const barred = "You have approved this call under another rule, so this one needs someone else. You may deny it.";
  const element = h(".choices",
    request.has_approved_before && h("p.note", barred),
    h("label.field", h("span", "Reason ", h("small", "(optional; the agent gets it if you deny)")), reason),
    h(".actions", deny, approve));

  function allow({ isReady, underWay, hasApproved }) {
    const changes = correction?.changes() ?? 0;
    approve.textContent = changes ? `Approve with ${plural(changes, "change")}` : "Approve";
    deny.textContent = hasApproved || underWay.includes("approved") ? "Deny after all" : "Deny";
    approve.hidden = hasApproved || request.has_approved_before;
    approve.disabled = !isReady || underWay.length > 0;
    deny.disabled = !isReady || underWay.includes("denied");
  }
  return { element, allow };
}
