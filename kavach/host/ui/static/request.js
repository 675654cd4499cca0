import { call } from "./api.js";
import { h } from "./dom.js";
import { card } from "./inbox.js";

export function request(id) {
  const element = h("");
  let shown;
  async function update() {
    const { requests, now } = await call("inbox");
    const found = requests.find((each) => each.id === id);
    if (found && !shown) element.append((shown = card(found)).element);
    shown?.update(found, now);
  }
  return { element, title: id, update };
}
