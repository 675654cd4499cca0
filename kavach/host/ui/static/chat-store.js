// The messages of whoever is logged in, kept in this browser for all its tabs until they log out.
//
// A message is `{key, at, agent, handler, fields, param, text, secrets}`, and later gains `ticket`, `event`, `steps`
// and `ending`. `secrets` has only names. Each message is an item of its own, so no tab overwrites another's.

const PREFIX = `kavach chat ${location.pathname} `;
const MOST_CHARACTERS = 1_500_000; // past which the oldest that have ended go, so that the session still has room

const messages = new Map();
let owner = null; // how this person's items begin

/** Gets `change` when a message, or what is known of it, has changed, and `owner` before another person's are read. */
export const changes = new EventTarget();
export const announceChange = () => changes.dispatchEvent(new Event("change"));

/** The oldest first. */
export const allMessages = () => [...messages.values()].sort((a, b) => a.at - b.at);

/** An event that has stopped may yet go on. */
export const hasEnded = (message) => Boolean(message.ending) && message.ending.state !== "stopped";

const items = (start) => Object.keys(localStorage).filter((name) => name.startsWith(start));

/** The item is null once it is gone. */
function load(name) {
  const message = JSON.parse(localStorage.getItem(name));
  if (message) messages.set(message.key, message);
  else messages.delete(name.slice(owner.length));
}

/** For the message with this key, whose earlier form gives way to the new. */
function makeRoom(kept, needed) {
  const size = (name) => localStorage.getItem(name)?.length ?? 0;
  let total = items(PREFIX).reduce((sum, name) => sum + size(name), needed - size(owner + kept));
  for (const { key } of allMessages().filter((message) => hasEnded(message) && message.key !== kept)) {
    if (total <= MOST_CHARACTERS) return;
    total -= size(owner + key);
    removeMessage(key);
  }
}

function write(message) {
  const text = JSON.stringify(message);
  if (text.length > MOST_CHARACTERS) return false;
  makeRoom(message.key, text.length);
  try {
    localStorage.setItem(owner + message.key, text);
    return true;
  } catch {
    return false;
  }
}

/** Says whether there was room for it. */
export function addMessage(message) {
  if (!write(message)) return false;
  messages.set(message.key, message);
  return true;
}

/** Says whether the change will outlast this tab. A message that another tab has removed stays so. */
export function changeMessage(key, fields) {
  const stored = owner && JSON.parse(localStorage.getItem(owner + key));
  if (!stored) return false;
  const changed = { ...messages.get(key), ...stored, ...fields };
  const isKept = JSON.stringify(changed) === JSON.stringify(stored) || write(changed);
  messages.set(key, changed);
  return isKept;
}

/** The message as the storage has it now, which another tab may just have changed. */
export function latest(key) {
  if (owner) load(owner + key);
  return messages.get(key);
}

export function removeMessage(key) {
  localStorage.removeItem(owner + key);
  messages.delete(key);
}

function becomeOwner(start) {
  changes.dispatchEvent(new Event("owner"));
  messages.clear();
  owner = start;
}

/** What others have left of this project goes, as they may not have logged out. */
function onLogin({ detail: { project, you } }) {
  const ofProject = `${PREFIX}${JSON.stringify(project)} `;
  const mine = `${ofProject}${JSON.stringify(you.name)} `;
  if (mine === owner) return;
  becomeOwner(mine);
  for (const name of items(ofProject)) {
    if (name.startsWith(mine)) load(name);
    else localStorage.removeItem(name);
  }
}

addEventListener("login", onLogin);
addEventListener("logout", () => {
  becomeOwner(null);
  for (const name of items(PREFIX)) localStorage.removeItem(name);
});
addEventListener("storage", ({ key }) => {
  if (!owner || !key?.startsWith(owner)) return;
  load(key);
  announceChange();
});
