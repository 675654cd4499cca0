// The form made from a type, in which a person corrects a reviewed value or gives the result of a call in doubt.
// It only collects what is entered. The server reads that, and says what is wrong at which field.

import { call, explain } from "./api.js";
import { fill, focusOn, h } from "./dom.js";
import { Entries, ROOT } from "./form-entries.js";
import { drawField, withCode } from "./form-fields.js";
import { plural, sentence } from "./words.js";

/** For a review. It is a button until it is opened, so a huge value is fetched only to be corrected. */
export const correctionForm = (request, onChange) => typedForm(request, onChange, false);

/** For the result of a call that happened. It starts empty. */
export const resultForm = (request, onChange) => typedForm(request, onChange, true);

function typedForm({ id, asked }, onChange = () => {}, isResult) {
  const entries = new Entries(`form ${id} ${asked}`);
  const element = h("fieldset.form", { "aria-label": isResult ? "The call's result" : "Corrections" });
  const said = h(".form-said", { role: "alert" });
  let reply = null; // the server's description, once it has come
  let faults = new Map();

  const say = (...words) => fill(said, words.length > 0 && h("p.note.failed", words));

  function close() {
    reply = null;
    entries.forget();
    say();
    fill(element, h("button", { type: "button", "data-key": "form open", onclick: open }, "Correct the value"), said);
  }

  /** One slip of a thumb must not lose several corrections. */
  function discard({ target }) {
    const question = `Discard ${plural(entries.changes(), "change")}?`;
    if (entries.changes() > 1 && target.textContent !== question) return fill(target, question);
    close();
    focusOn("form open", element);
    onChange();
  }

  async function open() {
    const hadFocus = element.contains(document.activeElement);
    reply = null;
    say();
    fill(element, h("p.faint", { role: "status" }, "Fetching the form…"), said);
    try {
      reply = await call(`forms/${encodeURIComponent(id)}`);
    } catch (error) {
      const again = h("button", { type: "button", onclick: open }, "Try again");
      const failure = h("p.note.failed", "The form could not be fetched. ", explain(error));
      return fill(element, failure, h(".actions", again, discardButton()), said);
    }
    if (reply.form && !entries.areFor(reply.form.stamp)) {
      say("The program has changed since you began, so what you had entered is gone. Enter it again.");
    }
    faults = new Map();
    draw();
    if (hadFocus) focusOn("form title", element);
    onChange();
  }

  function discardButton() {
    return !isResult && h("button.quiet", { type: "button", onclick: discard }, "Discard");
  }

  function draw() {
    const { form, why } = reply;
    if (!form) return fill(element, why && [h("p.note.waiting", withCode(sentence(why))), discardButton()], said);
    const title = isResult ? "What the call gave" : "Correct the value";
    const heading = h("h3", { tabindex: -1, "data-key": "form title" }, title, " ", h("code", form.type));
    const root = { key: ROOT, label: isResult ? "Result" : "Value", shape: form.shapes[0], was: form.start, depth: 0 };
    fill(element,
      h(".split", heading, discardButton()),
      !form.fits && editedNotice(form.type),
      drawField({ shapes: form.shapes, entries, faults, drawField }, root),
      said);
  }

  function body() {
    if (!isResult && entries.isEmpty()) return {};
    if (reply?.form) return { form: entries.toSend() };
    if (isResult && reply && !reply.why) return {};
    say(`Nothing was sent, as ${isResult ? "the result" : "your corrections"} cannot be shown here now.`);
    said.scrollIntoView({ block: "nearest" });
    return null;
  }

  function refused({ problem }) {
    if (problem?.is_outdated) open();
    if (!problem?.fields || !reply?.form) return Boolean(problem?.is_outdated);
    faults = Map.groupBy(problem.fields, (fault) => fault.at);
    draw();
    say(`Nothing was answered, and the request is still open: ${plural(faults.size, "field")} to put right.`);
    showFirstFault(element);
    return true;
  }

  element.addEventListener("entered", () => {
    if (!faults.size) say();
    onChange();
  });
  if (isResult || !entries.isEmpty()) open();
  else close();
  const lock = (isLocked) => (element.disabled = isLocked);
  return { element, body, refused, lock, changes: () => entries.changes(), forget: () => entries.forget() };
}

function editedNotice(type) {
  return h("p.note.waiting",
    "This value does not match ", h("code", type), " as this page knows it: the program has been edited. ",
    "You can correct the fields that still match, and the rest goes back as it came.");
}

/** The form may still be locked, and then takes no focus, so this waits for the caller to finish. */
function showFirstFault(element) {
  setTimeout(() => {
    const field = element.querySelector(".form-fault:not(:empty)")?.closest(".form-field");
    const control = field?.querySelector(":scope > [aria-invalid=true]") ?? field?.querySelector("input, button");
    control?.focus({ preventScroll: true });
    field?.querySelector(".form-fault:not(:empty)").scrollIntoView({ block: "center" });
  });
}
