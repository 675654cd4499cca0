// The time that a request has left, as the inbox and the request's own view both say it.

import { span } from "./words.js";

const SOON_MS = 600_000;

export const isSoon = (left) => left < SOON_MS;
export const timeLeft = (left) => `${left < 60_000 ? `${Math.floor(Math.max(left, 0) / 1000)} s` : span(left)} left`;
