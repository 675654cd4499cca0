// Remembers the inbox's filters and page while one request is open, to lead back to them, or on to the next request.

import { link, query, withQuery } from "./address.js";
import { call } from "./api.js";
import { draft } from "./drafts.js";

const LIST = "inbox list", OPENED = "inbox opened";

export const addressOf = (id) => link(`inbox/${encodeURIComponent(id)}`);
export const rememberList = () => draft.set(LIST, query());

/** Its position is kept, since the server forgets that once the request is answered. */
export const rememberOpened = ({ id, position }) => draft.set(OPENED, { id, position });

/** The address of the list as it was left. */
export const backToInbox = () => link("inbox", draft.get(LIST) ?? {});

/** The next request within those filters that this person can answer, as `{id, address}`, or null. */
export async function nextRequest(id) {
  const opened = draft.get(OPENED);
  const known = [opened, opened?.next].find((each) => each?.id === id);
  const { request } = await call(withQuery("inbox/next", { ...draft.get(LIST), after: known?.position, from: id }));
  if (!request) return null;
  draft.set(OPENED, { id, position: known?.position, next: { id: request.id, position: request.position } });
  return { id: request.id, address: addressOf(request.id) };
}
