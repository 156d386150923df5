// The entry point. It turns the reader's actions into choices, and redraws the page after each load.

import { forgetKey, useKey } from "./api.js";
import { choices, choose, readAddress } from "./choices.js";
import { patch } from "./dom.js";
import { PHONE, follow, forget, refresh, state, unreadable } from "./feed.js";
import { plot } from "./plot.js";
import { icon, title } from "./views/alarms.js";
import { historyChart } from "./views/chart.js";
import { page } from "./views/page.js";
import { shiftChart } from "./views/shifts.js";
import { drawSurface, followProbe } from "./views/surface.js";

const root = document.getElementById("page");

readAddress();
let scrollToHistory = PHONE.matches && choices.location !== null;
let scrollToList = false;

function render() {
  try {
    draw();
  } catch (error) {
    Object.assign(state, { failure: unreadable(error), summary: null });
    draw();
  }
}

function draw() {
  document.title = title(state);
  const link = document.querySelector("link[rel=icon]");
  if (link.getAttribute("href") !== icon(state)) link.setAttribute("href", icon(state));
  patch(root, page(state));
  document.documentElement.style.setProperty("--bar", `${root.querySelector(".masthead").offsetHeight}px`);
  plot("chart", () => historyChart(state.summary.history, state.summary.quantity));
  plot("comparison", () => shiftChart(state.summary));
  drawSurface(state.summary);
  document.querySelector("[autofocus]")?.focus();
  if (scrollToHistory && state.summary?.history?.line.location === choices.location) {
    document.getElementById("history").scrollIntoView({ block: "nearest" });
    scrollToHistory = false;
  }
  if (scrollToList) document.getElementById("locations")?.scrollIntoView();
  scrollToList = false;
}

root.addEventListener("click", ({ target }) => {
  if (target.closest("#forget-key")) {
    forgetKey();
    forget();
    choose({ network: null });
    refresh();
  }
  if (target.hash) document.querySelector(target.hash).open = true;
  const chooser = target.closest("[data-choose]");
  if (!chooser) return;
  const changes = JSON.parse(chooser.dataset.choose);
  // On a wide screen the history is next to the map, so a click on the map needs no scrolling.
  // The shifts have a chart of their own.
  const hasChartInView = chooser.closest(PHONE.matches ? "#shifts" : "#shifts, #map");
  scrollToHistory = Boolean(changes.location) && !hasChartInView;
  scrollToList =
    ("status" in changes && !chooser.closest("#locations")) || ("offset" in changes && PHONE.matches);
  choose(changes);
  refresh();
});

root.addEventListener("input", ({ target }) => {
  if (!target.dataset.choice) return;
  choose({ [target.dataset.choice]: target.value });
  refresh();
});

root.addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(new FormData(event.target).get("key"));
  event.target.reset();
  refresh();
});

addEventListener("popstate", () => {
  document.activeElement.blur(); // `patch` would not restore a field that has the focus
  readAddress();
  refresh();
});
addEventListener("resize", render);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
followProbe(root);
follow(render);
