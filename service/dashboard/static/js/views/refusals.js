// What the page shows when it cannot show a network: a prompt for the key, or the reason.

import { hasKey } from "../api.js";
import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { name } from "./parts.js";

export function keyPrompt() {
  return h(
    "form.panel.gate.small",
    { "data-key": "key" },
    h("h1", null, "This service needs a key"),
    h("p", null, "Enter its API key, or a viewer key for one network. It is kept until you close this tab."),
    h(
      "div.entry",
      null,
      h("input", {
        type: "password",
        name: "key",
        "aria-label": "Key",
        required: true,
        autofocus: true,
        autocomplete: "off",
      }),
      h("button.primary", null, "Open"),
    ),
    hasKey() &&
      h("p.error", { role: "alert" }, "That key is not known. Check it, or ask the operator for another."),
  );
}

export function refusal({ status, message }) {
  const refused = status >= 400 && status < 500;
  return h(
    "section.panel.gate.small",
    { "data-key": "refusal", role: "alert" },
    h("h1", null, refused ? "This view cannot be shown" : "Waiting for the service"),
    h("p", null, `${message[0].toUpperCase()}${message.slice(1)}.`),
    refused
      ? h("button.primary", choosing({ network: status === 404 ? choices.network : null }), "Start again")
      : h("p", null, "The page keeps trying."),
  );
}

export function unknownNetwork(network) {
  return h(
    "section.panel.gate.small",
    { "data-key": "unknown", role: "alert" },
    h("h1", null, "There is no network ", name(network)),
    h("p", null, "It may have been deleted, or the address may be mistyped."),
    h("button.primary", choosing({ network: null }), "Start again"),
  );
}
