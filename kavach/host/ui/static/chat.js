// The chat. A handler's last parameter is the message, and the others are fields that choose the conversation.

import { call } from "./api.js";
import { chatLog } from "./chat-log.js";
import { keepGoing, post, sendNow } from "./chat-outbox.js";
import { allMessages, changes } from "./chat-store.js";
import { empty, fill, h } from "./dom.js";
import { draft, kept } from "./drafts.js";
import { lines, watched } from "./text.js";

const nameOf = ({ agent, handler }) => `${agent}.${handler}`;
const textOf = (input) => (input.type === "password" ? input.value : input.value.trim()).toWellFormed();

export function chat() {
  const body = h("");
  let shown = null;

  async function update() {
    keepGoing();
    if (shown) return;
    const { handlers } = await call("chat/handlers");
    shown = handlers.length ? conversation(handlers) : {};
    fill(body, shown.element ?? empty("Nothing to chat with", "No served handler takes only text."));
    shown.open?.();
  }

  return { element: h(".chat", h("h1.unseen", "Chat"), body), update, leave: () => shown?.leave?.() };
}

function conversation(handlers) {
  const options = handlers.map((each) => h("option", nameOf(each)));
  const pick = h("select", { "aria-label": "Handler", onchange: choose }, options);
  const fields = h(".fields"), about = h(".about.faint"), box = h(".box"), marks = h(".marks");
  const wrong = h("p.wrong", { role: "alert", id: "chat-wrong" });
  const log = chatLog(resend);
  const setup = h(".setup", h("label", "Handler", pick), fields, about);
  const compose = h(".compose", wrong, marks, h(".actions", box, h("button.main", "Send")));
  const element = h("form.card", { novalidate: "", onsubmit, oninput }, setup, log.elements, compose);
  let to, inputs;

  function choose() {
    to = handlers[pick.selectedIndex];
    draft.set("chat handler", nameOf(to));
    inputs = to.params.map((param, i) => (i < to.params.length - 1 ? field(to, param) : messageBox(to, param)));
    fill(fields, inputs.slice(0, -1).map(labelled));
    fill(about, to.doc && lines(to.doc));
    fill(box, inputs.at(-1));
    fill(marks, inputs.filter((input) => input.type !== "password").map(watched));
    fill(wrong);
    draw();
  }

  /** A field that is left empty has its default. */
  function valuesOf(chosen) {
    return Object.fromEntries(chosen.map((input) => [input.name, textOf(input)]).filter(([, text]) => text.trim()));
  }
  const openFields = () => valuesOf(inputs.slice(0, -1).filter((input) => input.type !== "password"));
  const secrets = () => valuesOf(inputs.filter((input) => input.type === "password"));

  function draw() {
    const same = JSON.stringify(openFields());
    const isHere = (message) => nameOf(message) === nameOf(to) && JSON.stringify(message.fields) === same;
    const blank = inputs.slice(0, -1).find((input) => input.required && !textOf(input));
    const emptyWords = blank ? `Fill in ${blank.name} to begin.` : "No messages in this browser yet.";
    log.show(allMessages().filter(isHere), emptyWords);
  }

  /** Asks for the first that is empty, and says whether there was none. */
  function areFilled(needed) {
    const blank = needed.find((input) => !input.value.trim());
    if (!blank) return true;
    fill(wrong, blank.type === "textarea" ? "Write a message." : `Fill in ${blank.name} first.`);
    blank.setAttribute("aria-invalid", "true");
    blank.setAttribute("aria-describedby", wrong.id);
    blank.focus();
    return false;
  }

  function oninput({ target }) {
    target.removeAttribute("aria-invalid");
    fill(wrong);
    if (fields.contains(target)) draw();
  }

  function clearMessage() {
    inputs.at(-1).value = "";
    inputs.at(-1).dispatchEvent(new Event("input", { bubbles: true }));
    inputs.at(-1).focus();
  }

  function onsubmit(event) {
    event.preventDefault();
    if (!areFilled(inputs.filter((input) => input.required))) return;
    const { agent, handler, isDurable } = to, last = inputs.at(-1);
    const text = last.type === "password" ? null : textOf(last);
    if (post({ agent, handler, isDurable, fields: openFields(), param: last.name, text }, secrets())) clearMessage();
    else fill(wrong, "This message is too long for this browser to keep, so it was not sent.");
  }

  function resend(message) {
    const needed = inputs.filter((input) => message.secrets.includes(input.name));
    if (!areFilled(needed)) return;
    sendNow(message.key, valuesOf(needed));
    if (needed.includes(inputs.at(-1))) clearMessage();
    else inputs.at(-1).focus();
  }

  function open() {
    const last = allMessages().at(-1), wanted = draft.get("chat handler") ?? (last && nameOf(last));
    pick.selectedIndex = Math.max(handlers.findIndex((each) => nameOf(each) === wanted), 0);
    choose();
    log.scroller.scrollTop = draft.get("chat place") ?? log.scroller.scrollHeight;
    draft.forget("chat place");
    changes.addEventListener("change", draw);
  }

  function leave() {
    changes.removeEventListener("change", draw);
    if (!log.isAtEnd()) draft.set("chat place", log.scroller.scrollTop);
  }

  return { element, open, leave };
}

/** With `autocomplete="off"`, a browser would still offer to save it, and might fill in the login's token. */
function secretInput({ name }, attributes) {
  return h("input", { type: "password", name, autocomplete: "one-time-code", ...attributes });
}

const earlierValues = (to, name) =>
  allMessages().filter((message) => nameOf(message) === nameOf(to)).map((message) => message.fields[name] ?? "");

/** In a new tab it starts as in the last message. */
function field(to, param) {
  const { name, secret, required } = param;
  const attributes = { required: required && "", placeholder: !required && "optional" };
  if (secret) return secretInput(param, attributes);
  const asTyped = { autocomplete: "off", autocapitalize: "none", spellcheck: "false", dir: "auto" };
  const input = h("input", { type: "text", name, ...asTyped, ...attributes });
  const draftName = `chat ${nameOf(to)} ${name}`;
  draft.set(draftName, draft.get(draftName) ?? earlierValues(to, name).at(-1) ?? "");
  return kept(input, draftName);
}

const labelled = (input) => h("label", input.name, input);

function messageBox(to, param) {
  const { name, secret } = param;
  if (secret) return secretInput(param, { required: "", "aria-label": `Message: ${name}`, placeholder: name });
  const words = { "aria-label": "Message", placeholder: "Write a message" };
  const input = h("textarea", { name, rows: 1, required: "", dir: "auto", onkeydown: sendOnEnter, ...words });
  return kept(input, `chat ${nameOf(to)} ${name}`);
}

/** A phone has no Shift+Enter, so there Enter begins a new line. */
function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}
