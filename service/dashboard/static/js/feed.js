// Keeps `state` up to date by polling the service, less often if replies are slow or the tab is hidden.

import { Failure, get } from "./api.js";
import { choices, settleOn } from "./choices.js";
import { loadExtras, withExtras } from "./extras.js";
import { BY_THRESHOLD, sides } from "./views/parts.js";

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

/** Clears everything that was loaded, for example when the key changes. */
export function forget() {
  Object.assign(state, { networks: null, network: null, summary: null, updated: null });
}

/** Loads the figures. If a load is already running, its result is dropped and another follows at once. */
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
    // Whatever went wrong, the page must stop presenting the old figures as live.
    loaded = { failure: failure instanceof Failure ? failure : unreadable(failure) };
  } finally {
    running = false;
  }
  if (again) return refresh();
  const status = loaded.failure?.status;
  if (status === 401) forget();
  else if (loaded.failure && !isStillValid(status)) state.summary = null;
  Object.assign(state, loaded);
  if (loaded.summary) {
    state.summary = withExtras(loaded.summary);
    loadExtras(loaded.summary, showExtras);
  }
  // Put the default network in the URL, so that the link still opens it after others are created.
  if (loaded.summary && choices.network === null) settleOn({ network: state.network });
  if (status !== 401) {
    // The pause follows the faster of the last two loads, so that one slow load does not lengthen it.
    const took = performance.now() - started;
    const pause = loaded.failure ? RETRY_MS : PAUSE_PER_WAIT * Math.min(took, tookBefore);
    tookBefore = took;
    // A hidden tab still polls, slowly, because its title shows alarms.
    timer = setTimeout(
      refresh,
      Math.min(Math.max(pause, document.hidden ? Infinity : LEAST_PAUSE_MS), MOST_PAUSE_MS),
    );
  }
  changed();
}

function showExtras() {
  if (!state.summary || state.failure) return;
  state.summary = withExtras(state.summary);
  changed();
}

/** The failure to show when the page's own code throws, as it may after an upgrade of the service. */
export function unreadable(error) {
  reportError(error);
  return new Failure(0, "the page cannot show the service's answer; try reloading it");
}

/** Whether to keep showing the old figures: yes in an outage, no after a 4xx or a change of network. */
function isStillValid(status) {
  return (status === 0 || status >= 500) && (choices.network ?? state.network) === state.network;
}

/** The summary is null if the network does not exist. */
async function load() {
  if (!state.summary || performance.now() - listedAt > LIST_EVERY_MS) await listNetworks();
  const network = choices.network ?? defaultNetwork(state.networks);
  const nothing = { network, summary: null };
  if (network === null) return nothing;

  const { status } = choices;
  let summary;
  try {
    const query = { ...choices, network, limit: pageSize() };
    const replies = [ask(pathOf(network)), ask("dashboard/summary", query)];
    summary = combine(...(await Promise.all(replies)));
  } catch (failure) {
    if (failure.status === 404 && !(await listNetworks()).includes(network)) return nothing;
    throw failure;
  }
  const filters = sides(summary).flatMap(({ side }) => [side, "warned"]);
  if (status === choices.status && BY_THRESHOLD.includes(status) && !filters.includes(status)) {
    settleOn({ status: null }); // this quantity has no such threshold to filter by
    return load();
  }
  return { network, summary };
}

/** A browser would resolve "networks/.." as a relative path, so for "." and ".." the slash is escaped. */
const pathOf = (network) => `networks${/^\.\.?$/.test(network) ? "%2F" : "/"}${encodeURIComponent(network)}`;

/** Merges the replies of /networks/NAME and /dashboard/summary. Each quantity gets its settings and kind. */
function combine(described, summary) {
  const quantities = summary.unwell.map(([name, unwell]) => ({
    unit: null,
    missing_values: [],
    ...described.settings.quantities[name],
    // Until the first quantity has a name, its settings are only on the network.
    warnWithin: (described.settings.quantities[name] ?? described.settings).warn_within_seconds ?? null,
    isAngle: described.kinds[name] === "angle",
    name,
    unwell,
  }));
  return {
    ...described,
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

/** Like `get`, but shows a failure after `OVERDUE_MS` while it goes on waiting for the reply. */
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

function defaultNetwork(networks) {
  const demo = networks.findLast((name) => DEMO.test(name));
  return [demo, "default", networks[0]].find((name) => networks.includes(name)) ?? null;
}
