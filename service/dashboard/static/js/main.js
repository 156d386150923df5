// Wires the reader's actions to the feed, and the feed to the page.

import { forgetKey, useKey } from "./api.js";
import { choices, choose, readAddress } from "./choices.js";
import { patch } from "./dom.js";
import { PHONE, follow, forget, refresh, state } from "./feed.js";
import { drawChart } from "./views/chart.js";
import { page, title } from "./views/page.js";

const root = document.getElementById("page");

readAddress();
let scrollToHistory = PHONE.matches && choices.location !== null;

function render() {
  document.title = title(state);
  patch(root, page(state));
  drawChart(document.getElementById("chart"), state.history);
  document.querySelector("[autofocus]")?.focus();
  if (scrollToHistory && state.history?.line.location === choices.location) {
    document.getElementById("history").scrollIntoView({ block: "nearest" });
    scrollToHistory = false;
  }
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
  // On a wider screen the history is beside the map already.
  scrollToHistory = Boolean(changes.location) && (PHONE.matches || !chooser.closest("#map"));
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
  document.activeElement.blur(); // a field that has the focus is never overwritten
  readAddress();
  refresh();
});
addEventListener("resize", render);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
follow(render);
