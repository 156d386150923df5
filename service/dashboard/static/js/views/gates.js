// What stands in for the network: a request for the key, a refusal, or how to get started.

import { hasKey } from "../api.js";
import { choosing } from "../choices.js";
import { h } from "../dom.js";
import { name } from "./parts.js";

export function keyPrompt() {
  return h("form.panel.gate.small", { "data-key": "key" },
    h("h1", null, "This service needs a key"),
    h("p", null, "Enter its API key, or a viewer key for one network. It is kept until you close this tab."),
    h("div.entry", null,
      h("input", { type: "password", name: "key", "aria-label": "Key", required: true, autofocus: true, autocomplete: "off" }),
      h("button.primary", null, "Open")),
    hasKey() && h("p.error", { role: "alert" }, "That key is not known. Check it, or ask the operator for another."));
}

export function refusal({ status, message }) {
  const refused = status >= 400 && status < 500;
  return h("section.panel.gate.small", { "data-key": "refusal", role: "alert" },
    h("h1", null, refused ? "This view cannot be shown" : "Waiting for the service"),
    h("p", null, `${message[0].toUpperCase()}${message.slice(1)}.`),
    refused ? h("button.primary", choosing({ network: null }), "Start again") : h("p", null, "The page keeps trying."));
}

export function emptyState(network) {
  const steps = commands(network).map(([what, command]) => h("li", null, what, h("pre", null, h("code", null, command))));
  return h("section.panel.gate", { id: "empty", "data-key": "empty" },
    h("h1", null, network === null ? "No network yet" : [name(network), " has no locations yet"]),
    h("p", null, "Three commands make one. This page fills in as you run them."),
    h("ol", null, steps),
    h("p", null, "To watch a simulated network instead, start the service with ", h("code", null, "make demo"),
      " or ", h("code", null, "raptor-service --demo"), "."));
}

function commands(network) {
  const curl = hasKey() ? 'curl -H "Authorization: Bearer $RAPTOR_API_KEY"' : "curl";
  const url = (path, query = {}) => {
    const address = new URL(path, document.baseURI);
    // Percent-encoding leaves nothing in a name that a shell would act on.
    address.search = new URLSearchParams(network === null || network === "default" ? query : { network, ...query });
    return `'${address}'`;
  };
  return [
    ["Name the locations.", `${curl} -X PUT ${url("locations")} --json '["dock", "roof", "cellar"]'`],
    ["Ask which to poll.", `${curl} ${url("schedule", { k: 2 })}`],
    ["Report what they read.",
      `${curl} ${url("observations")} \\\n  --json '[{"location": "dock", "value": 4.5}, {"location": "roof", "value": 1.2}]'`],
  ];
}
