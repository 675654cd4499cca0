// The part of a long value that is not shown: how much it is, and the ways to read it.

import { call, explain } from "./api.js";
import { fill, h } from "./dom.js";
import { number, plural } from "./words.js";

const DOWNLOAD_PATIENCE_MS = 600_000;

const asking = (path, query) => `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(query)}`;

/** Stands in a view's gap, which is counted in `unit`s. `add` gets each part that is fetched, if it has parts. */
export function gapControl(view, path, unit, add) {
  let gap = view.gap;
  const words = h("p", { role: "status" }), wrong = h("p.wrong", { role: "alert" });
  const more = add && patientButton("Show more", showMore, wrong);
  const download = patientButton("Download all", () => save(path, view.gap.at), wrong);
  const element = h(".gap", words, path && h(".actions", more, download), wrong);

  function describe() {
    const hidden = gap.hidden > 0 && h("b", `, with ${plural(gap.hidden, "hidden character")}`);
    fill(words, `${number(gap.to - gap.from)} of ${plural(view.size, unit)} not shown`, hidden);
  }

  async function showMore() {
    const part = await call(asking(path, { at: gap.at, from: gap.from, to: gap.to }));
    const top = scrollY; // what is added is read from its beginning, so the page must not follow the button down
    add(part);
    gap = part.gap;
    if (gap) describe();
    else element.remove();
    scrollTo(scrollX, top);
  }

  describe();
  return element;
}

/** It does its work once at a time, shows that it is busy, and puts a failure in `wrong`. */
function patientButton(label, work, wrong) {
  const button = h("button", { type: "button", onclick }, label);
  async function onclick() {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    fill(button, "Loading…");
    fill(wrong);
    try {
      await work();
    } catch (error) {
      fill(wrong, explain(error));
    }
    button.ariaDisabled = null;
    fill(button, label);
  }
  return button;
}

/** A link could not carry the session, so the page fetches the value and hands it to the browser. */
async function save(path, at) {
  const patience = AbortSignal.timeout(DOWNLOAD_PATIENCE_MS);
  const { name, text, base64 } = await call(asking(path, { at, download: 1 }), undefined, patience);
  const href = URL.createObjectURL(new Blob([text ?? decoded(base64)], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function decoded(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
}
