import { call } from "./api.js";
import { code, empty, h, heading, pill, redraw } from "./dom.js";
import { moment, plural, span } from "./words.js";

export function events() {
  const list = h("");
  const search = h("input.search", { type: "search", placeholder: "Filter by id, text or state", "aria-label": "Filter", oninput: update });
  async function update() {
    const holding = search.value;
    const { events, history, problems } = await call(`events?q=${encodeURIComponent(holding)}`);
    if (holding === search.value) {
      redraw(list, [events, !holding, problems.length], () => {
        if (events.length) return h(".card.rows", events.map(row));
        if (problems.length) return null;
        if (!history) return empty("Timelines are off", h("code", "kavach.toml"), " has ", h("code", "history = 0"), ".");
        return holding ? empty("No event matches") : empty("No events yet", "Each event shows here as it begins.");
      });
    }
    return problems;
  }
  return { element: h("", h(".split", heading("Timelines", "What each event did, the newest first."), search), list), update };
}

function row(event) {
  const href = `#events/${event.place}/${event.id}`;
  const facts = [event.ended && span(event.ended - event.began), event.tokens && plural(event.tokens, "token")];
  return h("a.event", { href, "data-key": href },
    h("b", event.name), pill(event.state), code(event.shown),
    h("span.facts", facts.filter(Boolean).join(" · ")), h("time", moment(event.began)));
}
