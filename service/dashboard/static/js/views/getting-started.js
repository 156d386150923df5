// For an empty network: curl commands that fill it, ready to paste into a shell.

import { hasKey } from "../api.js";
import { h } from "../dom.js";
import { name, panel, total } from "./parts.js";

const EXAMPLE = ["dock", "roof", "cellar"];
const VALUES = [4.5, 1.2, 9.8];

export function emptyState(network) {
  return h(
    "section.panel.gate",
    { id: "empty", "data-key": "empty" },
    h("h1", null, network === null ? "No network yet" : [name(network), " has no locations yet"]),
    h("p", null, "This page fills in as you run these three commands."),
    steps(example(network)),
    h(
      "p",
      null,
      "To watch a simulated network instead, start the service with ",
      h("code", null, "make demo"),
      " or ",
      h("code", null, "raptor-service --demo"),
      ".",
    ),
  );
}

/** Commands to show until the first reading arrives. The example network keeps them until it warms up. */
export function firstReadings(summary) {
  const { network, newest, locations, warmed_up: warm } = summary;
  const names = locations.filter((line) => line.status !== "virtual").map((line) => line.location);
  if (total(summary) === EXAMPLE.length && EXAMPLE.every((each) => names.includes(each)) && !warm)
    return panel("first-readings", "Getting started", null, steps(example(network)));
  if (newest !== null || !names.length) return null;
  return panel("first-readings", "Send the first readings", null, steps(loop(network, names)));
}

function example(network) {
  return [
    ["Name the locations.", curl(network, "locations", {}, EXAMPLE, "-X PUT ")],
    ...loop(network, EXAMPLE),
  ];
}

function loop(network, names) {
  const readings = names
    .slice(0, VALUES.length)
    .map((location, place) => ({ location, value: VALUES[place] }));
  return [
    ["Ask which to poll.", curl(network, "schedule", { k: readings.length })],
    ["Report what they read; these values are examples.", curl(network, "observations", {}, readings)],
  ];
}

function steps(commands) {
  return h(
    "ol.steps",
    null,
    commands.map(([what, command]) => h("li", null, what, h("pre", null, h("code", null, command)))),
  );
}

function curl(network, path, query, body, method = "") {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(network === null || network === "default" ? query : { network, ...query });
  const key = hasKey() ? '-H "Authorization: Bearer $RAPTOR_API_KEY" ' : "";
  return `curl ${method}${key}${quoted(url.href)}${body ? ` \\\n  --json ${quoted(inertJson(body))}` : ""}`;
}

const quoted = (text) => `'${text}'`;

/** JSON that is safe inside single quotes in any shell: quotes and backslashes become \u escapes. */
function inertJson(value) {
  const escape = (letter) => `\\u${letter.charCodeAt().toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/\\\\|['\u007f-\u009f]/g, escape);
}
