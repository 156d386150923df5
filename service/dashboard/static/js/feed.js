// Keeps `state` up with the service, asking less often when answers are slow or the tab is hidden.

import { Failure, get } from "./api.js";
import { choices } from "./choices.js";

const LEAST_PAUSE_MS = 1000;
const MOST_PAUSE_MS = 15_000;
const RETRY_MS = 2000;
const LIST_EVERY_MS = 10_000;
const PAUSE_PER_WAIT = 5;
const DEMO = /^simulated-demo(-\d+)?$/;
const PHONE = matchMedia("(max-width: 640px)");

export const pageSize = () => (PHONE.matches ? 10 : 25);

/** After a failure the last good figures stay, and `updated` says how old they are. */
export const state = {
  networks: null,
  network: null,
  summary: null,
  track: null,
  failure: null,
  updated: null,
};

let listedAt = -Infinity;
let timer;
let running = false;
let again = false;
let changed = () => {};

export function follow(listener) {
  changed = listener;
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
}

/** Drops all that was read, as when the key changes. */
export function forget() {
  Object.assign(state, { networks: null, network: null, summary: null, track: null, updated: null });
}

/** One load runs at a time; a choice made meanwhile gets the next, at once. */
export async function refresh() {
  again = running;
  if (running) return;
  running = true;
  clearTimeout(timer);
  const started = performance.now();
  let loaded;
  try {
    loaded = { ...(await load()), failure: null, updated: new Date() };
  } catch (failure) {
    if (!(failure instanceof Failure)) throw failure;
    loaded = { failure };
  } finally {
    running = false;
  }
  if (again) return refresh();
  const status = loaded.failure?.status;
  if (status === 401) forget();
  else if (loaded.failure && !isStillValid(status)) Object.assign(state, { summary: null, track: null });
  Object.assign(state, loaded);
  if (status !== 401) {
    const pause = loaded.failure ? RETRY_MS : PAUSE_PER_WAIT * (performance.now() - started);
    // A hidden tab keeps asking, slowly, since its title counts the locations in trouble.
    timer = setTimeout(
      refresh,
      Math.min(Math.max(pause, document.hidden ? Infinity : LEAST_PAUSE_MS), MOST_PAUSE_MS),
    );
  }
  changed();
}

/** Old figures outlast an outage, but not a refusal or a change of network. */
function isStillValid(status) {
  return (status === 0 || status >= 500) && (choices.network ?? state.network) === state.network;
}

async function load() {
  if (!state.summary || performance.now() - listedAt > LIST_EVERY_MS) {
    state.networks = (await get("networks")).networks;
    listedAt = performance.now();
  }
  const network = choices.network ?? likeliest(state.networks);
  if (network === null) return { network, summary: null, track: null };

  const { find, status, order, offset, gateway, rewind, cycles } = choices;
  const query = { network, find, status, order, offset, gateway, rewind, limit: pageSize() };
  const summary = await unlessAbsent(get("dashboard/summary", query));
  const location = summary && (choices.location ?? mostTelling(summary));
  const track =
    location && (await unlessAbsent(get("dashboard/location", { network, location, cycles, rewind })));
  return { network, summary, track: track || null };
}

function likeliest(networks) {
  const demo = networks.findLast((name) => DEMO.test(name));
  return [demo, state.network, "default", networks[0]].find((name) => networks.includes(name)) ?? null;
}

/** Until the reader picks one, the chart shows the first in trouble. */
function mostTelling(summary) {
  const line = summary.locations.find((each) => each.value !== null) ?? summary.locations[0];
  return Object.values(summary.troubled).flat()[0] ?? line?.location ?? null;
}

async function unlessAbsent(request) {
  try {
    return await request;
  } catch (failure) {
    if (failure.status === 404) return null;
    throw failure;
  }
}
