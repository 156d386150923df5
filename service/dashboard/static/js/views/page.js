// Lays out the whole page from the `state` that feed.js keeps.

import { hasKey } from "../api.js";
import { choices } from "../choices.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { alarmBar } from "./alarms.js";
import { emptyState, firstReadings } from "./getting-started.js";
import { health } from "./health.js";
import { history } from "./history.js";
import { locations } from "./locations.js";
import { map } from "./map.js";
import { next } from "./next.js";
import { clockFaults, lostTimes, mixedSeries, notices, rejections } from "./notices.js";
import { menu, total } from "./parts.js";
import { quantitySwitch } from "./quantities.js";
import { keyPrompt, refusal, unknownNetwork } from "./refusals.js";
import { shifts } from "./shifts.js";
import { thresholds } from "./thresholds.js";

const NETWORKS_LISTED = 500;

export function page(state) {
  return [
    masthead(state),
    h("main", { id: "top", class: state.failure && state.summary && "outdated" }, content(state)),
  ];
}

function content(state) {
  const { summary, failure } = state;
  if (failure?.status === 401) return keyPrompt();
  if (!summary && failure) return refusal(failure);
  if (!state.updated) return null; // the first load has not finished
  if (!summary) return state.network === null ? emptyState(null) : unknownNetwork(state.network);
  if (!total(summary)) return [notices(state), rejections(summary), emptyState(state.network)];
  const selected = summary.history?.line.location;
  return [
    notices(state),
    thresholds(summary),
    health(summary),
    quantitySwitch(summary),
    h(
      "div.columns",
      { "data-key": "columns" },
      h(
        "div.wide",
        null,
        firstReadings(summary),
        shifts(summary),
        next(summary),
        locations(summary, selected),
        rejections(summary),
        mixedSeries(summary),
        clockFaults(summary),
        lostTimes(summary),
      ),
      h("div.narrow", null, map(summary, selected), summary.history && history(summary)),
    ),
  ];
}

function masthead(state) {
  const { networks, network, summary, failure, updated } = state;
  const shown = choices.network ?? network;
  const names = [...new Set([...(networks ?? []).slice(0, NETWORKS_LISTED), shown ?? []].flat())];
  const live = updated && !failure;
  return h(
    "header.masthead",
    null,
    h(
      "span.brand",
      null,
      h("img", { src: "static/icon.svg", alt: "", width: 26, height: 26 }),
      h("span", null, "evar-raptor"),
    ),
    networks?.length > 0 &&
      h(
        "span.network",
        { "data-key": "network" },
        menu(
          "network",
          "Network",
          names.map((name) => [name, name]),
          shown,
        ),
      ),
    summary?.simulated && h("span.simulated", { "data-key": "simulated" }, "Simulated"),
    alarmBar(state),
    h(
      "nav",
      { "data-key": "links" },
      updated &&
        h(
          `span.pulse.${live ? "ok" : "silent"}`,
          { id: "pulse", title: `Updated at ${moment(updated / 1000)}` },
          live ? "Live" : "Offline",
        ),
      h("a", { href: "docs" }, "API"),
      hasKey() && failure?.status !== 401 && h("button.link", { id: "forget-key" }, "Forget key"),
    ),
  );
}
