// A list that the server searches, filters and pages. The filters and the page are kept in the address.

import { link, query, setQuery, withQuery } from "./address.js";
import { call } from "./api.js";
import { h, redraw } from "./dom.js";
import { number } from "./words.js";

const TYPING_MS = 250, LONGEST_SEARCH = 500;
const FIRST_PAGE = { after: "", before: "" };

/**
 * Asks the server for `path` with the address's filters, and calls `draw(reply, isNew)`. `isNew` says that the filters
 * are others than at the last drawing. Until then `results` is marked as busy, since it shows what was asked before.
 * `more(isNew)` may give further parameters.
 */
export function listing(path, results, draw, more = () => ({})) {
  let asked = 0, drawn = 0, drawnFor = null, typing = null, hasLeft = false;

  /** Gives the reply's problems. A reply that another has overtaken is dropped. */
  async function update() {
    const turn = ++asked, address = location.hash;
    const reply = await call(withQuery(path, { ...query(), ...more(address !== drawnFor) }));
    if (turn > drawn && address === location.hash && !hasLeft) {
      draw(reply, address !== drawnFor);
      [drawn, drawnFor] = [turn, address];
      results.removeAttribute("aria-busy");
    }
    return reply.problems;
  }

  /** Draws the list anew. If that fails, the frame's next poll says why. */
  function reload() {
    drawnFor = null;
    drawn = asked;
    results.setAttribute("aria-busy", "true");
    update().catch(() => {});
  }

  /** The address changes at once, so that a tap on a row and then Back keeps all that was typed. */
  function filter(changes, delay = 0) {
    setQuery({ ...changes, ...FIRST_PAGE });
    results.setAttribute("aria-busy", "true");
    clearTimeout(typing);
    typing = setTimeout(reload, delay);
  }

  /** The box for the filter `q`. */
  function searchBox(label) {
    const oninput = () => filter({ q: box.value }, TYPING_MS);
    const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false", dir: "auto" };
    const named = { "aria-label": label, placeholder: label };
    const box = h("input", { type: "search", maxlength: LONGEST_SEARCH, ...named, ...plain, oninput });
    box.value = query().q ?? "";
    return box;
  }

  /** A filter with a choice. `offer` takes pairs of a value and its words, and hides it while there is none to make. */
  function choice(name, label, forAll) {
    const onchange = () => filter({ [name]: element.value });
    const element = h("select", { "aria-label": label, hidden: true, onchange });
    function offer(pairs) {
      const chosen = query()[name] ?? "";
      const isOffered = !chosen || pairs.some(([value]) => value === chosen);
      const options = [["", forAll], ...pairs, ...(isOffered ? [] : [[chosen, chosen]])];
      if (pairs.length > 1 || chosen) element.hidden = false;
      if (document.activeElement === element) return; // its menu may be open
      redraw(element, options, () => options.map(([value, words]) => h("option", { value }, words)));
      element.value = chosen;
    }
    return { element, offer };
  }

  function leave() {
    hasLeft = true;
    clearTimeout(typing);
  }

  return { update, reload, leave, searchBox, choice };
}

/** Such as `51 to 100 of 252`, for a page of `shown` rows with `passed` before it. */
export function range(passed, shown, total) {
  return `${number(passed + 1)} to ${number(passed + shown)} of ${number(total)}`;
}

/** A link to another page of the view `name`, with the same filters. `page` is `{after}` or `{before}`. */
export function pageLink(name, words, page) {
  return h("a.button", { href: link(name, { ...query(), ...FIRST_PAGE, ...page }), "data-key": words }, words);
}
