// Logs in, picks the view that the address names, and asks for news once a second.
// A view is `{element, update(inbox)}`, and `update` may give a list of problems.

import { call, explain, session } from "./api.js";
import { chat } from "./chat.js";
import { empty, fill, h, plural, redraw } from "./dom.js";
import { inbox } from "./inbox.js";
import { limits } from "./limits.js";
import { events, timeline } from "./timelines.js";

const $ = (selector) => document.querySelector(selector);
let view, conversation, timer, count;
let round = 0;

function open(you) {
  const [name, place, id] = location.hash.slice(1).split("/");
  if (name === "events") return [name, id ? timeline(Number(place), Number(id)) : events()];
  if (name === "limits" && you.watches) return [name, limits()];
  if (you.sends && !(name === "inbox" && you.watches)) return ["chat", (conversation ??= chat())];
  return ["inbox", inbox()];
}

function frame(state) {
  $("nav").hidden = $(".you").hidden = !state;
  document.title = state?.count ? `(${state.count}) Kavach` : "Kavach";
  if (!state) return;
  $("#project").textContent = state.project;
  $("#name").textContent = state.you.name;
  $("#count").textContent = state.count;
  $("#count").hidden = !state.count;
  $("#to-chat").hidden = !state.you.sends;
  $("#to-inbox").hidden = !state.you.approves && !state.you.watches;
  $("#to-limits").hidden = !state.you.watches;
  if (state.count > count) $("#news").textContent = `${plural(state.count, "request")} waiting`;
  count = state.count;
}

async function refresh() {
  const mine = ++round;
  let problems;
  clearTimeout(timer);
  try {
    const state = await call("inbox");
    if (mine !== round) return;
    frame(state);
    if (!view) {
      let name;
      [name, view] = open(state.you);
      for (const link of $("nav").children) link.ariaCurrent = link.id === `to-${name}` ? "page" : null;
      fill($("main"), view.element);
    }
    problems = [...state.problems, ...((await view.update(state)) ?? [])];
  } catch (error) {
    if (error.status === 401 && mine === round) return askToLogIn();
    problems = [explain(error)];
  }
  if (mine !== round) return;
  report(problems);
  timer = setTimeout(refresh, document.hidden ? 5000 : 1000);
}

const report = (problems) => redraw($("#problems"), problems, () => [...new Set(problems)].map((words) => h("p", words)));

async function logIn(secret) {
  session.set((await call("login", { secret })).key);
  await refresh();
}

async function askToLogIn() {
  round++;
  view = conversation = null;
  frame(null);
  report([]);
  if (!(await call("door")).tokens) {
    const words = ["Run ", h("code", "kavach ui"), " and open the address that it prints. Each address works once."];
    return fill($("main"), empty("You are not logged in", words));
  }
  const token = h("input", { type: "password", id: "token", autocomplete: "off", required: "" });
  const wrong = h("p.wrong", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    logIn(token.value).catch((error) => fill(wrong, explain(error)));
  };
  const hint = h("p.faint", "Make one with ", h("code", "kavach token new"), ". A token with a role approves, one that sends can chat, and one that watches sees every event.");
  const label = h("label", { for: "token" }, "Token");
  fill($("main"), h("form.card.login", { onsubmit }, h("h1", "Log in"), label, token, wrong, h("button.main", "Log in"), hint));
  token.focus();
}

async function arrive() {
  const [, secret] = location.hash.match(/^#login=(.*)/) ?? [];
  view = null;
  if (!secret) return session.get() ? refresh() : askToLogIn();
  history.replaceState(null, "", "#inbox");
  await logIn(secret).catch(refresh); // this browser may be the one that used it
}

$("#leave").addEventListener("click", async () => {
  await call("logout", {}).finally(session.clear);
  askToLogIn();
});
addEventListener("hashchange", async () => {
  await arrive();
  if (!$("main").contains(document.activeElement)) $("main").focus({ preventScroll: true });
});
document.addEventListener("visibilitychange", () => view && !document.hidden && refresh());
arrive();
