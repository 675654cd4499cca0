// What a person has typed and not yet sent. It is kept in this tab, under their name, until they log out.
// Never keep a secret here.

const PREFIX = `kavach draft ${location.pathname} `;
const drafts = new Map(); // also those for which the browser's storage has no room
let owner = "";

const keyOf = (name) => PREFIX + JSON.stringify([owner, name]);

export const draft = {
  /** The value that was last set, or null. */
  get: (name) => JSON.parse(drafts.get(keyOf(name)) ?? sessionStorage.getItem(keyOf(name))),
  set(name, value) {
    drafts.set(keyOf(name), JSON.stringify(value));
    try {
      sessionStorage.setItem(keyOf(name), JSON.stringify(value));
    } catch {
      sessionStorage.removeItem(keyOf(name)); // a reload must not bring back an older one
    }
  },
  forget(name) {
    drafts.delete(keyOf(name));
    sessionStorage.removeItem(keyOf(name));
  },
};

/** Gives the input, which now holds and keeps the draft of this name. */
export function kept(input, name) {
  input.value = draft.get(name) ?? input.value;
  input.addEventListener("input", () => draft.set(name, input.value));
  return input;
}

export function draftsBelongTo(name) {
  owner = name;
}

export function forgetDrafts() {
  drafts.clear();
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  }
}
