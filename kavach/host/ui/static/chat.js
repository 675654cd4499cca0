// A handler's last parameter is the message, and the others are fields above the conversation.

import { call, explain, request } from "./api.js";
import { empty, fill, h, heading, pill, redraw } from "./dom.js";
import { marked } from "./text.js";

// A browser opens six connections to a server, and an event that waits for a person would hold one for days.
const MOST_FOLLOWED = 3;
const followed = new Set();

export function chat() {
  const body = h("");
  const none = () => empty("Nothing to chat with", "No served handler takes only text.");
  return {
    element: h("", heading("Chat", "Each message is an event, under all of the agent's rules."), body),
    async update() {
      const { chats } = await call("chats");
      redraw(body, chats, () => (chats.length ? conversation(chats) : none()));
    },
  };
}

function conversation(chats) {
  const pick = h("select", { onchange: drawFields }, chats.map((each) => h("option", `${each.agent}.${each.handler}`)));
  const fields = h(".fields"), log = h(".log", { role: "log" });
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  const message = h("textarea", { rows: 2, required: "", "aria-label": "Message", placeholder: "Write a message", onkeydown });
  let inputs;

  function drawFields() {
    const { params, secret } = chats[pick.selectedIndex];
    inputs = params.slice(0, -1).map((name) => h("input", { type: secret.includes(name) ? "password" : "text" }));
    fill(fields, inputs.map((input, i) => h("label", params[i], input)));
  }

  function onsubmit(event) {
    event.preventDefault();
    const to = chats[pick.selectedIndex], values = [...inputs, message].map((input) => input.value);
    log.append(h(".said.mine", h("p", to.secret.includes(to.params.at(-1)) ? "<secret>" : message.value)));
    message.value = "";
    reply(log, to, Object.fromEntries(to.params.map((name, i) => [name, values[i]])));
  }

  const form = h("form.card.chat", { onsubmit },
    h(".fields.setup", h("label", "Handler", pick), fields), log, h(".actions", message, h("button.main", "Send")));
  drawFields();
  return form;
}

async function reply(log, { agent, handler, place }, values) {
  const tools = h(".tools"), words = h("p"), state = h("span", pill("running")), foot = h("footer", state);
  const bubble = h(".said", { "aria-busy": "true" }, tools, words, foot);
  const end = (kind, text) => {
    fill(words, text);
    fill(state, kind && pill(kind));
    bubble.ariaBusy = "false";
  };
  const on = {
    event: (id) => {
      foot.append(h("a", { href: `#events/${place}/${id.split("-").at(-1)}` }, id));
      [...followed.add(following)].slice(0, -MOST_FOLLOWED).forEach((older) => older.abort());
    },
    text: (text) => { words.append(...marked(text)); fill(state, pill("running")); },
    restart: () => fill(words),
    tool: (text) => tools.append(h("code", text)),
    waiting: () => fill(state, pill("waiting", "waits for a person")),
    result: (text) => end(null, text),
    error: (text) => end("failed", text),
  };
  log.append(bubble);
  log.scrollTop = log.scrollHeight;
  const following = new AbortController();
  try {
    const response = await request("chat", { agent, handler, arguments: values }, following.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done; ) {
      const lines = (rest + piece.value).split("\n");
      const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 60;
      rest = lines.pop();
      for (const [kind, text] of lines.map((line) => JSON.parse(line))) on[kind]?.(text);
      if (follows) log.scrollTop = log.scrollHeight;
    }
    if (bubble.ariaBusy === "true") end("stopped", "The connection ended before the event did.");
  } catch (error) {
    if (following.signal.aborted) end(null, "This event goes on. Its timeline shows how it ends.");
    else end("failed", explain(error));
  } finally {
    followed.delete(following);
  }
}
