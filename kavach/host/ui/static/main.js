// Opens the view that the address names, and keeps it fresh for as long as the session lasts.

import { address } from "./address.js";
import { call, explain, NoReply, session } from "./api.js";
import { fill } from "./dom.js";
import { draftsBelongTo, forgetDrafts } from "./drafts.js";
import { drawFrame, report } from "./frame.js";
import { logIn, loginCard } from "./login.js";
import { leavePlace, returnToPlace } from "./places.js";
import { openView, viewsFor } from "./views.js";
import { moment } from "./words.js";

const EVERY_MS = 1000, HIDDEN_EVERY_MS = 5000, SLOW_MS = 5000;
const main = document.querySelector("main");

let frame = null; // the server's last word on who is logged in
let visit = null; // the view on the screen, and the state of its polling

/** Takes the view away, and ends its polling. */
function closeView() {
  leavePlace();
  clearTimeout(visit?.timer);
  visit?.view?.leave?.();
  visit = null;
}

function beginVisit() {
  closeView();
  visit = { view: null, timer: null, isPolling: false, freshAt: null };
  poll(visit);
}

function show(mine) {
  if (!address().name) history.replaceState(history.state, "", `#${viewsFor(frame.you)[0].name}`);
  draftsBelongTo(frame.you.name);
  dispatchEvent(new CustomEvent("login", { detail: frame })); // for views that keep more than drafts
  mine.view = openView(frame.you);
  fill(main, mine.view.element);
  scrollTo(0, 0);
  if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
  drawFrame(frame, mine.view);
}

/** Gives the problems that the server has. A new view does not wait for the frame, if that is known. */
async function refresh(mine) {
  if (mine.view || !frame) {
    const latest = await call("frame");
    if (mine !== visit) return [];
    const isSomeoneElse = frame && JSON.stringify(latest.you) !== JSON.stringify(frame.you);
    frame = latest;
    if (isSomeoneElse) {
      beginVisit();
      return [];
    }
  }
  if (!mine.view) show(mine);
  const problems = (await mine.view.update(frame)) ?? [];
  if (mine !== visit) return [];
  drawFrame(frame, mine.view);
  if (!mine.freshAt) returnToPlace();
  mine.freshAt = Date.now();
  return [...frame.problems, ...problems];
}

async function poll(mine) {
  if (mine.isPolling) return;
  mine.isPolling = true;
  clearTimeout(mine.timer);
  const withAge = (words) => (mine.freshAt ? `${words} What you see is from ${moment(mine.freshAt)}.` : words);
  const slow = setTimeout(() => mine === visit && report([withAge("Kavach is slow to answer.")]), SLOW_MS);
  const key = session.get();
  let problems;
  try {
    problems = await refresh(mine);
  } catch (error) {
    if (error.status === 401 && mine === visit && (key === session.get() || !session.get())) return endSession(error);
    problems = [error instanceof NoReply ? `${withAge(error.message)} The page keeps trying.` : explain(error)];
  } finally {
    clearTimeout(slow);
    mine.isPolling = false;
  }
  if (mine !== visit) return;
  report(problems);
  mine.timer = setTimeout(poll, document.hidden ? HIDDEN_EVERY_MS : EVERY_MS, mine);
}

/** Drafts outlast a session that ended by itself, for the same person's next one. */
function endSession({ problem, message }) {
  const wasHere = frame !== null;
  if (!["never_begun", "logged_out"].includes(problem.ending)) return askToLogIn(message);
  forgetAll();
  return askToLogIn(wasHere ? "You have logged out in another tab." : "");
}

/** Views that keep more than drafts listen for `logout`. */
function forgetAll() {
  closeView();
  forgetDrafts();
  dispatchEvent(new Event("logout"));
}

/** The address stays, so a login leads to what a notice linked to. */
async function askToLogIn(why) {
  closeView();
  frame = null;
  drawFrame(null);
  report([]);
  fill(main);
  try {
    const { tokens } = await call("door");
    if (visit) return;
    fill(main, loginCard({ takesTokens: tokens, why, then: beginVisit }));
    main.querySelector("input")?.focus();
  } catch (error) {
    report([why, explain(error)].filter(Boolean));
    setTimeout(() => visit || askToLogIn(why), EVERY_MS);
  }
}

/** The browser forgets the session at once, also if the server cannot be told. */
async function logOut() {
  const told = call("logout", {}).catch(() => {});
  session.clear();
  forgetAll();
  history.replaceState(null, "", location.pathname);
  await Promise.all([askToLogIn("You have logged out."), told]);
}

async function arrive() {
  const [, secret] = location.hash.match(/^#login=(.*)/) ?? [];
  if (!secret) return session.get() ? beginVisit() : askToLogIn("");
  closeView();
  history.replaceState(null, "", location.pathname);
  try {
    await logIn(secret);
  } catch (error) {
    const hasSession = await call("frame").then(Boolean, () => false); // this browser may be the one that used it
    if (!hasSession) return askToLogIn(explain(error));
  }
  beginVisit();
}

document.querySelector("#leave").addEventListener("click", logOut);
addEventListener("hashchange", arrive);
session.onChange(() => (visit ? poll(visit) : session.get() && beginVisit()));
document.addEventListener("visibilitychange", () => visit && !document.hidden && poll(visit));
arrive();
