// The states of an event, in words.

import { pill } from "./dom.js";

/** The words for each state. */
export const STATES = {
  running: "running",
  waiting: "waiting",
  sleeping: "sleeping",
  queued: "queued",
  suspended: "agent not running",
  stopped: "stopped",
  done: "done",
  failed: "failed",
  ended: "outcome unknown",
};

/** The pill that shows an event's state. */
export const statePill = (state) => pill(state, STATES[state]);
