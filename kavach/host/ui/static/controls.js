// The view of the agents: how each stands, and an operator's orders to pause and resume it.

import { call } from "./api.js";
import { code, empty, focusOn, h, heading, pill, redraw } from "./dom.js";
import { draft, kept } from "./drafts.js";
import { pauseInWords } from "./paused.js";
import { post, sendingNote } from "./sending.js";
import { number, plural } from "./words.js";

const LACKS = {
  unstarted: ["not started", "It has no store until it first starts, so it cannot be paused yet."],
  storeless: ["no store", "It keeps no store, so the page cannot see it or pause it."],
  unreadable: ["unknown", "Its store cannot be read now."],
};

export function agents(you) {
  const list = h(".stack"), cards = new Map();
  const words = you.operates ? "No call of a paused agent starts." : "Only an operator can pause one.";

  async function update() {
    const askedAt = performance.now();
    const { agents: states, problems } = await call("agents");
    for (const state of states) {
      if (!cards.has(state.agent)) cards.set(state.agent, agentCard(state.agent, you));
      cards.get(state.agent).update(state, askedAt);
    }
    const none = () => !problems.length && empty("No agents", "An agent shows here once it has started.");
    const names = states.map((state) => state.agent);
    redraw(list, [names, problems], () => (names.length ? names.map((name) => cards.get(name).element) : none()));
    return problems;
  }

  return { element: h(".agents", heading("Agents", words), list), update };
}

function agentCard(name, you) {
  const facts = h(".agent-facts"), controls = h(""), status = h(".agent-status", { role: "status" });
  const draftName = `pause ${name}`;
  const named = { id: `pause-${name}`, "data-key": draftName };
  const reason = kept(h("input", { maxlength: 1000, dir: "auto", ...named }), draftName);
  let state = null, knownAt = 0;
  let order = null; // the last one sent from here: {verb, stage, words, isNew}
  let isAsking = draft.get(draftName) !== null;

  /** A poll that began before an order's reply came would put the old state back. */
  function update(latest, askedAt) {
    if (askedAt < knownAt) return;
    state = latest;
    if (order?.stage === "lost" && hasTakenEffect(order, state)) settle({ stage: "seen" });
    if (["done", "seen"].includes(order?.stage) && !hasTakenEffect(order, state)) order = null;
    draw();
  }

  function settle(outcome) {
    Object.assign(order, outcome);
    if (order.verb !== "pause" || !["done", "seen"].includes(order.stage)) return;
    isAsking = false;
    reason.value = "";
    draft.forget(draftName);
  }

  async function send(verb, body) {
    const mine = (order = { verb, stage: "sending" });
    draw();
    const { reply, refusal, lost } = await post(`agents/${encodeURIComponent(name)}/${verb}`, body, () => {
      mine.stage = "slow";
      draw();
    });
    if (reply) [state, knownAt] = [reply.state, performance.now()];
    const stage = reply ? "done" : refusal ? "refused" : "lost";
    settle({ stage, words: refusal?.message ?? lost, isNew: reply?.changed });
    draw();
    if (document.activeElement === document.body) focusOn(`order ${name}`, controls);
  }

  function ask(isOn) {
    isAsking = isOn;
    if (!isOn) draft.forget(draftName);
    draw();
    focusOn(isOn ? draftName : `order ${name}`, controls);
  }

  function drawControls(isBusy) {
    const button = (kind, words, onclick) =>
      h(`button${kind}`, { type: "button", disabled: isBusy, "data-key": `order ${name}`, onclick }, words);
    if (state.paused) return button(".main", `Resume ${name}`, () => send("resume", { paused_at: state.paused.at }));
    if (!isAsking) return button("", "Pause…", () => ask(true));
    return h(".agent-asking",
      h("p", "No call will start, and deadlines of requests stand still. Calls under way are not cut off. ",
        "Events are still accepted, and wait."),
      h("label", { for: reason.id }, "Reason for the pause"),
      reason,
      h(".actions",
        button(".main", `Pause ${name}`, () => send("pause", { reason: reason.value })),
        h("button", { type: "button", disabled: isBusy, onclick: () => ask(false) }, "Not now")));
  }

  function draw() {
    const isBusy = ["sending", "slow"].includes(order?.stage), canAct = you.operates && !state.lack;
    redraw(facts, state, () => drawFacts(state, you));
    redraw(controls, [canAct, state.paused?.at, isAsking, isBusy], () => canAct && drawControls(isBusy));
    redraw(status, [order, state.under_way?.count, Boolean(state.paused)], () => order && drawOrder(order, state));
  }

  return { element: h("section.card.agent", { "aria-label": name }, facts, controls, status), update };
}

function hasTakenEffect({ verb }, state) {
  return !state.lack && Boolean(state.paused) === (verb === "pause");
}

function drawFacts(state, you) {
  const { agent, paused, lack, is_live: isLive, unfinished, stopped } = state;
  if (lack) return [h(".split", h("h2", agent), pill("stopped", LACKS[lack][0])), h("p.faint", LACKS[lack][1])];
  const mark = paused ? pill("waiting", "paused") : isLive ? pill("done", "running") : pill("stopped", "not running");
  const events = `${plural(unfinished, "unfinished event")}${stopped ? `, ${number(stopped)} stopped` : ""}`;
  const listed = h("a", { href: `#agents/${encodeURIComponent(agent)}`, "data-key": `events ${agent}` }, events);
  return [
    h(".split", h("h2", agent), mark),
    paused && h("p", "Paused ", pauseInWords(paused)),
    !isLive && h("p", `It ${state.idle}, so its events wait${paused ? " also after it is resumed" : ""}.`),
    paused && drawUnderWay(state),
    h("p.faint", unfinished && you.watches ? listed : events),
    unfinished > 0 && !you.watches && h("p.faint", "This token can cancel one from a request for one of its roles."),
  ];
}

function drawUnderWay({ agent, under_way: { count, first } }) {
  if (!count) return h("p", "No call is under way.");
  const link = (id) => h("a", { href: `#events/${id}`, "data-key": id }, id);
  const items = first.map((each) => h("li", link(`${agent}-${each.event}`), " ", code(each.call)));
  const rest = first.length > 0 && count > first.length && h("li", `and ${number(count - first.length)} more`);
  return h(".note.waiting",
    h("p", `${plural(count, "call")} began before the pause, and ${count === 1 ? "is" : "are"} still under way.`),
    first.length > 0 && h("ul.order-calls", items, rest));
}

function drawOrder({ verb, stage, words, isNew }, state) {
  const what = `your order to ${verb}`, now = `${state.agent} is ${state.paused ? "paused" : "not paused"}`;
  switch (stage) {
    case "sending":
      return sendingNote(stage, what);
    case "slow":
      if (verb !== "pause" || !state.under_way?.count) return sendingNote(stage, what);
      return h("p.note.running", `${now}. Waiting up to 5 seconds for what is under way…`);
    case "lost":
      return sendingNote(stage, what, h("p", words, " Above is the last known state. Sending it again is safe."));
    case "refused":
      return h("p.note.failed", h("b", "Nothing was changed."), " ", words);
    case "seen":
      return h("p.note.done", `The reply to ${what} was lost, but ${now} now.`);
  }
  if (!isNew) return h("p.note.waiting", `${now} already, so your order changed nothing.`);
  return h("p.note.done", `You have ${verb}d ${state.agent}.`);
}
