// Numbers, money and times, in words.

export const number = (n) => Number(n).toLocaleString("en", { maximumFractionDigits: 4 });
export const plural = (n, word) => `${number(n)} ${word}${n === 1 ? "" : "s"}`;

/** One of the server's phrases, as a sentence. */
export const sentence = (phrase) => phrase.replace(/^./, (first) => first.toUpperCase()).replace(/[^.?!]$/, "$&.");

/** A date and a time in the reader's zone. The year shows only if it is another. */
export function moment(ms) {
  const date = new Date(ms);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

export function dollars(n) {
  const cents = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return `$${n.toLocaleString("en", n && n < 0.1 ? { maximumSignificantDigits: 2 } : cents)}`;
}

/** A sum of costs, of which `unpriced` have no known price, and `estimated` no known use. */
export function cost(sum) {
  if (sum.unpriced) return sum.cost ? `over ${dollars(sum.cost)}` : "unknown";
  return `${sum.estimated && sum.cost ? "about " : ""}${dollars(sum.cost)}`;
}

/** A length of time, in its two largest units. */
export function span(ms) {
  const s = Math.floor(ms / 1000), m = Math.floor(s / 60), hours = Math.floor(m / 60);
  if (ms < 1000) return `${Math.round(Math.max(ms, 0))} ms`;
  if (s < 60) return `${(ms / 1000).toFixed(s < 10 ? 1 : 0)} s`;
  if (m < 60) return `${m} min ${s % 60} s`;
  return hours < 24 ? `${hours} h ${m % 60} min` : `${number(Math.floor(hours / 24))} d ${hours % 24} h`;
}
