// Wires the reader's actions to the feed, and the feed to the page.

import { forgetKey, useKey } from "./api.js";
import { choose } from "./choices.js";
import { patch } from "./dom.js";
import { follow, forget, refresh, state } from "./feed.js";
import { drawChart } from "./views/chart.js";
import { page, title } from "./views/page.js";

const root = document.getElementById("page");

function render() {
  document.title = title(state);
  patch(root, page(state));
  drawChart(document.getElementById("chart"), state);
  document.querySelector("[autofocus]")?.focus();
}

root.addEventListener("click", ({ target }) => {
  if (target.closest("#forget-key")) {
    forgetKey();
    forget();
    refresh();
  }
  if (target.closest('[href="#rejections"]')) document.getElementById("rejections").open = true;
  const chooser = target.closest("[data-choose]");
  if (!chooser) return;
  const changes = JSON.parse(chooser.dataset.choose);
  choose(changes);
  refresh();
  if (changes.location && !chooser.closest("#map")) {
    document.getElementById("history")?.scrollIntoView({ block: "nearest" });
  }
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

addEventListener("resize", render);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
follow(render);
