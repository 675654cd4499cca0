// A list of records as a table. No column is ever out of sight: where they do not fit, each row names its values.

import { h } from "./dom.js";

const CHARACTER_PX = 8;
const PADDING = 1.3; // characters beside each column
const UNBROKEN = 14; // a cell of fewer characters stays on one line
const NESTED = 40; // characters for a cell with rows of its own

/** About how many characters wide a cell must be. */
function widthOf(cell) {
  switch (cell.kind) {
    case "number": return cell.digits.length;
    case "text": return /^[ -~]+$/.test(cell.text) ? Math.min(cell.size, UNBROKEN) : UNBROKEN;
    case "time": return cell.value.length + 2;
    case "word": case "secret": return 8;
    case "file": return NESTED;
    default: return cell.size ? NESTED : UNBROKEN;
  }
}

/** Gives the table's `holder`, its empty `body`, and functions that make a row of values and a row `across` it. */
export function table(view, draw, isShort) {
  const isAmount = (place) => view.rows.some(({ cells }) => cells[place].kind === "number");
  const aligned = view.columns.map((_, place) => (isAmount(place) ? ".amount" : ""));
  const names = view.columns.map((name, place) => h(`th${aligned[place]}`, { scope: "col" }, name));
  const body = h("tbody");
  const holder = h(".table", h("table", h("thead", h("tr", h("th", { scope: "col" }, "#"), names)), body));
  const digits = String(view.size).length;
  let widths = view.columns.map((name) => name.length);

  function makeRoomFor(cells) {
    widths = widths.map((width, place) => Math.max(width, cells.length ? widthOf(cells[place]) : 0));
    const characters = widths.reduce((sum, width) => sum + width + PADDING, digits);
    holder.style.setProperty("--needs", `${characters * CHARACTER_PX}px`);
  }

  function drawCell(cell, place) {
    const fit = widthOf(cell) < UNBROKEN ? ".unbroken" : isShort(cell) ? "" : ".long";
    return h(`td${aligned[place]}${fit}`, { "data-name": view.columns[place] }, draw(cell));
  }

  function drawRow({ label, cells }) {
    makeRoomFor(cells);
    return h("tr", h("th", { scope: "row" }, String(label)), cells.map(drawCell));
  }

  holder.style.setProperty("--numbers", `${digits + 1}ch`);
  makeRoomFor([]);
  const across = (control) => h("tr.across", h("td", { colspan: names.length + 1 }, control));
  return { holder, body, drawRow, across };
}
