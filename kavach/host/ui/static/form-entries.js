// What a person has entered in a form: a text for each key, as `host/ui/forms/filling.py` describes them.
// A field that is as it was has no entry. All but secrets are kept as a draft.

import { draft } from "./drafts.js";

export const ROOT = "value";
const WHOLESALE = ["none", "variant", "replaced", "added", "removed"]; // switches that change all below them

/** Whether a key is this one, or that of a part or a switch of it. */
export const isWithin = (key, outer) => key === outer || key.startsWith(`${outer}/`);

export class Entries {
  #name;
  #stamp;
  #texts;
  #secrets = new Set();

  constructor(name) {
    const kept = draft.get(name);
    this.#name = name;
    this.#stamp = kept?.stamp;
    this.#texts = new Map(kept?.texts);
  }

  /** Ties them to a version of the type. Gives false if some were for another, and are dropped. */
  areFor(stamp) {
    const areStale = stamp !== this.#stamp && !this.isEmpty();
    if (areStale) this.forget();
    this.#stamp = stamp;
    return !areStale;
  }

  get(key) {
    return this.#texts.get(key);
  }

  /** With no text, the entry goes. */
  set(key, text, isSecret = false) {
    if (text === undefined) this.#texts.delete(key);
    else this.#texts.set(key, text);
    if (isSecret) this.#secrets.add(key);
    this.#keep();
  }

  within(outer) {
    return [...this.#texts.keys()].filter((key) => isWithin(key, outer));
  }

  /** Puts a field back as it was. Whether it is an item that was added or removed stays. */
  undo(outer) {
    const staying = [`${outer}/:added`, `${outer}/:removed`];
    for (const key of this.within(outer).filter((each) => !staying.includes(each))) this.#texts.delete(key);
    this.#keep();
  }

  isEmpty() {
    return this.#texts.size === 0;
  }

  /** How many changes a person would count. A new item is one, however many fields it has. */
  changes() {
    return new Set([...this.#texts.keys()].map((key) => this.#changeOf(key))).size;
  }

  toSend() {
    return { stamp: this.#stamp, entries: Object.fromEntries(this.#texts) };
  }

  forget() {
    this.#texts.clear();
    draft.forget(this.#name);
  }

  #changeOf(key) {
    const steps = key.split("/").filter((step) => !step.startsWith(":"));
    const outer = steps.map((_, at) => steps.slice(0, at + 1).join("/"));
    return outer.find((each) => WHOLESALE.some((name) => this.#texts.has(`${each}/:${name}`))) ?? outer.at(-1);
  }

  #keep() {
    const texts = [...this.#texts].filter(([key]) => !this.#secrets.has(key));
    if (texts.length) draft.set(this.#name, { stamp: this.#stamp, texts });
    else draft.forget(this.#name);
  }
}
