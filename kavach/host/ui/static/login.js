// What shows without a session: why the last one ended, and the way in.

import { call, explain, session } from "./api.js";
import { fill, h } from "./dom.js";

/** If the server has been upgraded since this page was loaded, it is loaded again. */
export async function logIn(secret) {
  const { key, release } = await call("login", { secret });
  session.set(key);
  if (!import.meta.url.includes(release)) location.reload();
}

/** `why` is a sentence, or empty. `then` is called after a login. */
export function loginCard({ takesTokens, why, then }) {
  const reason = why && h("p.note.waiting", { role: "status" }, why);
  if (takesTokens) return tokenForm(reason, then);
  const how = h("p", "Run ", h("code", "kavach ui"), " and open the address that it prints. Each address works once.");
  return h(".card.login", h("h1", "You are not logged in"), reason, how);
}

function tokenForm(reason, then) {
  const token = h("input", { type: "password", id: "token", autocomplete: "current-password", required: "" });
  const wrong = h("p.wrong", { role: "alert" });
  const button = h("button.main", "Log in");

  async function onsubmit(event) {
    event.preventDefault();
    fill(wrong);
    fill(button, "Logging in…").disabled = true;
    await logIn(token.value).then(then, (error) => fill(wrong, explain(error)));
    fill(button, "Log in").disabled = false;
  }

  const hint = h("p.faint", "Whoever runs this server makes tokens, with ", h("code", "kavach token new"), ".");
  const label = h("label", { for: "token" }, "Token");
  return h("form.card.login", { onsubmit }, h("h1", "Log in"), reason, label, token, wrong, button, hint);
}
