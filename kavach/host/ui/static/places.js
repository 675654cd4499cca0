// Remembers where the reader was in each entry of the browser's history, so that Back and a reload return there.
// The browser cannot do that itself, since a view is empty until its data has come.

import { focusOn } from "./dom.js";
import { draft } from "./drafts.js";

history.scrollRestoration = "manual";
let shown = null; // the entry whose view is on the screen

/** Call it before the view is taken away. */
export function leavePlace() {
  const place = { top: scrollY, focus: document.activeElement?.dataset.key };
  if (shown) draft.set(`place ${shown}`, place);
  shown = null;
}

/** Call it once a new view has been drawn. */
export function returnToPlace() {
  if (!history.state?.entry) history.replaceState({ entry: crypto.getRandomValues(new Uint32Array(2)).join() }, "");
  shown = history.state.entry;
  const place = draft.get(`place ${shown}`);
  if (!place) return;
  scrollTo(0, place.top);
  if (place.focus) focusOn(place.focus);
}

addEventListener("pagehide", leavePlace);
addEventListener("pageshow", ({ persisted }) => persisted && returnToPlace());
