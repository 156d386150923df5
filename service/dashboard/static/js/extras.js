// The parts that can be slow to work out: the shifts and the map's surface. Each has a request of its
// own, at its own pace, so the rest of the page never waits for them.

import { get } from "./api.js";
import { choices } from "./choices.js";

const PAUSE_PER_WAIT = 10;
const MOST_PAUSE_MS = 60_000;
/** While no reading comes, little changes, so the pause is this much longer. */
const IDLE_MS = 8000;

/**
 * `query` gives a request's parameters, or null if the page has no use for the part. A reply is shown
 * only while the parameters named in `about` are still the same.
 */
const EXTRAS = {
  shifts: {
    leastPause: 5000,
    about: ["network"],
    query: ({ network, quantity, newest }) =>
      newest === null ? null : { network, quantity: quantity.name, location: choices.location },
  },
  surface: {
    leastPause: 900,
    about: ["network", "quantity", "at"],
    query: ({ network, quantity, at, newest, map, catching_up: catchingUp }) =>
      newest === null || !map || catchingUp
        ? null
        : { network, quantity: quantity.name, at: choices.rewind === "true" ? at : null },
  },
};

const loads = { shifts: {}, surface: {} };

const agree = (names, one, other) => names.every((name) => one?.[name] === other[name]);

/** The summary, with each part that has come. The others are null. */
export function withExtras(summary) {
  const parts = Object.entries(EXTRAS).map(([name, { about, query }]) => {
    const [wanted, { asked, reply }] = [query(summary), loads[name]];
    return [name, wanted && agree(about, asked, wanted) ? reply : null];
  });
  return { ...summary, ...Object.fromEntries(parts) };
}

/** Starts the requests that are due, and calls `arrived` as each ends. */
export function loadExtras(summary, arrived) {
  for (const [name, { leastPause, query }] of Object.entries(EXTRAS)) {
    const [wanted, last] = [query(summary), loads[name]];
    if (!wanted || last.running || document.hidden) continue;
    const dueAt = last.dueAt + (summary.newest === last.newest ? IDLE_MS : 0);
    if (agree(Object.keys(wanted), last.asked, wanted) && performance.now() < dueAt) continue;
    last.running = true;
    load(name, wanted, leastPause).then((loaded) => {
      loads[name] = { ...loaded, newest: summary.newest };
      arrived();
    });
  }
}

async function load(name, asked, leastPause) {
  const started = performance.now();
  // After a failure the part is left out, so that old figures never pass for live ones.
  const reply = await get(`dashboard/${name}`, asked).catch(() => null);
  // As in feed.js, one slow load does not lengthen the pause.
  const took = performance.now() - started;
  const pause = PAUSE_PER_WAIT * Math.min(took, loads[name].took ?? 0);
  return { asked, reply, took, dueAt: started + Math.min(Math.max(pause, leastPause), MOST_PAUSE_MS) };
}
