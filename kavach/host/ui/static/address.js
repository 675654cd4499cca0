// The part of the address after `#`, as in `#inbox/Desk-7-2?q=ada`: a view, an id, and the view's filters.

/** The view's name, and the id of the one thing that it shows, if any. */
export function address() {
  const [name, ...rest] = location.hash.slice(1).split("?")[0].split("/");
  return { name, id: new URLSearchParams(`id=${rest.join("/")}`).get("id") };
}

/** The filters, as an object. */
export const query = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));

/** A path with those of the filters that are not empty, for `call` as well. */
export function withQuery(path, filters = {}) {
  const given = Object.entries(filters).filter(([, value]) => value !== "" && value != null);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** An `href`, as in `link("inbox", {q: "ada"})`. Following it opens the view anew, and Back returns. */
export const link = (path, filters) => `#${withQuery(path, filters)}`;

/** Changes some filters in place, as while someone types. The view stays, and Back does not undo it. */
export function setQuery(changes) {
  const path = location.hash.slice(1).split("?")[0];
  history.replaceState(history.state, "", link(path, { ...query(), ...changes }));
}
