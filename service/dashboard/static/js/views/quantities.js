// The switch between a network's quantities, and who is likely to be beyond their thresholds.

import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { asSent, count, percent, plural } from "../format.js";
import { LIKELY, locationButton, name, unit } from "./parts.js";

export function quantitySwitch({ quantities, quantity: shown }) {
  if (quantities.length < 2) return null;
  const tab = (quantity) =>
    h(
      "button.tab",
      { ...choosing({ quantity: quantity.name }), "aria-pressed": String(quantity.name === shown.name) },
      name(quantity.name),
      unit(quantity),
      quantity.unwell > 0 && h("span.badge.silent", null, `${count(quantity.unwell)} in trouble`),
    );
  return h(
    "nav",
    { id: "quantities", "data-key": "quantities", "aria-label": "Quantity" },
    quantities.map(tab),
  );
}

export function thresholds(summary) {
  if (!summary.crossings.length || summary.catching_up) return null;
  return h(
    "section.panel",
    { id: "thresholds", "data-key": "thresholds", "aria-label": "Thresholds" },
    summary.crossings.map((each) => crossing(each, summary)),
  );
}

function crossing({ quantity, side, threshold, count: likely, first }, { quantities, network }) {
  const several = quantities.length > 1;
  const chosen = several ? { quantity } : {};
  const limit =
    threshold === null
      ? "the local threshold"
      : [asSent(threshold), unit(quantities.find((each) => each.name === quantity))];
  const named = likely ? first.filter(([, chance]) => chance >= LIKELY) : first.slice(0, 1);
  const rest = likely - named.length;
  return h(
    "p.crossing",
    { "data-key": JSON.stringify([network, quantity, side, choices.rewind]) },
    h(
      likely ? `strong.${side}` : "strong",
      null,
      several && [name(quantity), ": "],
      `${likely ? plural(likely, "location") : "none"} likely ${side} `,
      limit,
    ),
    h(
      "span",
      { "data-hold": true },
      !likely && named.length > 0 && "Nearest: ",
      named.map(([location, chance], place) => [
        place > 0 && ", ",
        locationButton(location, chosen),
        ` ${percent(chance)}`,
      ]),
      rest > 0 && [" and ", h("button.link", choosing({ ...chosen, status: side }), `${count(rest)} more`)],
    ),
  );
}
