// Keeps `state` up with the service, asking less often when answers are slow or the tab is hidden.

import { Failure, get } from "./api.js";
import { choices, settleOn } from "./choices.js";
import { SIDES, sides } from "./views/parts.js";

const LEAST_PAUSE_MS = 1000;
const MOST_PAUSE_MS = 15_000;
const RETRY_MS = 2000;
const OVERDUE_MS = 4000;
const LIST_EVERY_MS = 10_000;
const PAUSE_PER_WAIT = 5;
const DEMO = /^simulated-demo(-\d+)?$/;

export const PHONE = matchMedia("(max-width: 640px)");
export const pageSize = () => (PHONE.matches ? 10 : 25);

/** After a failure the last good figures stay, and `updated` says how old they are. */
export const state = {
  networks: null,
  network: null,
  summary: null,
  history: null,
  failure: null,
  updated: null,
};

let listedAt = -Infinity;
let tookBefore = 0;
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
  Object.assign(state, { networks: null, network: null, summary: null, history: null, updated: null });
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
    // Whatever went wrong, the old figures must not go on passing for live ones.
    loaded = { failure: failure instanceof Failure ? failure : unreadable(failure) };
  } finally {
    running = false;
  }
  if (again) return refresh();
  const status = loaded.failure?.status;
  if (status === 401) forget();
  else if (loaded.failure && !isStillValid(status)) Object.assign(state, { summary: null, history: null });
  Object.assign(state, loaded);
  // The address names the network, so that it never comes to mean another.
  if (loaded.summary && choices.network === null) settleOn({ network: state.network });
  if (status !== 401) {
    // One slow answer must not make the page slow to notice the next hang.
    const took = performance.now() - started;
    const pause = loaded.failure ? RETRY_MS : PAUSE_PER_WAIT * Math.min(took, tookBefore);
    tookBefore = took;
    // A hidden tab keeps asking, slowly, since its title tells of trouble.
    timer = setTimeout(
      refresh,
      Math.min(Math.max(pause, document.hidden ? Infinity : LEAST_PAUSE_MS), MOST_PAUSE_MS),
    );
  }
  changed();
}

/** For a fault of the page itself, as when the service has been upgraded under it. */
export function unreadable(error) {
  reportError(error);
  return new Failure(0, "the page cannot show the service's answer; try reloading it");
}

/** Old figures outlast an outage, but not a refusal or a change of network. */
function isStillValid(status) {
  return (status === 0 || status >= 500) && (choices.network ?? state.network) === state.network;
}

/** A network or a location that does not exist gives a null summary or history. */
async function load() {
  if (!state.summary || performance.now() - listedAt > LIST_EVERY_MS) await listNetworks();
  const network = choices.network ?? likeliest(state.networks);
  const nothing = { network, summary: null, history: null };
  if (network === null) return nothing;

  const { quantity, find, status, order, offset, gateway, rewind, cycles } = choices;
  const view = { network, quantity, rewind };
  let summary;
  try {
    const listing = { find, status, order, offset, gateway, location: choices.location, limit: pageSize() };
    const replies = [ask(pathOf(network)), ask("dashboard/summary", { ...view, ...listing })];
    summary = combine(...(await Promise.all(replies)));
  } catch (failure) {
    if (failure.status === 404 && !(await listNetworks()).includes(network)) return nothing;
    throw failure;
  }
  if (
    status === choices.status &&
    SIDES.includes(status) &&
    !sides(summary).some(({ side }) => side === status)
  ) {
    settleOn({ status: null }); // this quantity has no such threshold to filter by
    return load();
  }
  const location = choices.location ?? mostTelling(summary);
  const history = location && (await unlessAbsent(ask("dashboard/location", { ...view, location, cycles })));
  return { network, summary, history: history || null };
}

/** A browser takes "." or ".." after a slash for a folder, so for those names the slash is escaped. */
const pathOf = (network) => `networks${/^\.\.?$/.test(network) ? "%2F" : "/"}${encodeURIComponent(network)}`;

/** The network's page and the summary as one, in which each quantity has its settings and its kind. */
function combine(page, summary) {
  const quantities = summary.unwell.map(([name, unwell]) => ({
    unit: null,
    missing_values: [],
    ...page.settings.quantities[name],
    isAngle: page.kinds[name] === "angle",
    name,
    unwell,
  }));
  return {
    ...page,
    ...summary,
    quantities,
    quantity: quantities.find(({ name }) => name === summary.quantity),
  };
}

async function listNetworks() {
  state.networks = (await ask("networks")).networks;
  listedAt = performance.now();
  return state.networks;
}

/** A service that hangs is reported long before the request is given up. */
async function ask(path, query) {
  const overdue = setTimeout(() => {
    state.failure = new Failure(0, "the service is not answering");
    changed();
  }, OVERDUE_MS);
  try {
    return await get(path, query);
  } finally {
    clearTimeout(overdue);
  }
}

function likeliest(networks) {
  const demo = networks.findLast((name) => DEMO.test(name));
  return [demo, "default", networks[0]].find((name) => networks.includes(name)) ?? null;
}

/** Until the reader picks one, the chart shows the first that is listed, and has something to show. */
function mostTelling({ locations }) {
  return (locations.find((line) => line.status !== "new") ?? locations[0])?.location;
}

async function unlessAbsent(request) {
  try {
    return await request;
  } catch (failure) {
    if (failure.status === 404) return null;
    throw failure;
  }
}
