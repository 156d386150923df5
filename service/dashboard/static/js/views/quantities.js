// The switch between a network's quantities, and who is likely to be beyond their thresholds.

import { choices, choosing } from "../choices.js";
import { h } from "../dom.js";
import { asSent, count, percent, plural, rough } from "../format.js";
import { LIKELY, locationButton, more, name, unit } from "./parts.js";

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
  if (!summary.crossings.length) return null;
  const crossed = summary.crossings.some((each) => each.count > 0);
  return h(
    crossed ? "section.panel.crossed" : "section.panel",
    { id: "thresholds", "data-key": "thresholds", "aria-label": "Thresholds" },
    summary.crossings.map((each) => crossing(each, summary)),
  );
}

function crossing({ quantity, side, threshold, count: likely, unknown, first }, { quantities, network }) {
  const several = quantities.length > 1;
  const chosen = several ? { quantity } : {};
  const described = quantities.find((each) => each.name === quantity);
  const limit = threshold === null ? "the local threshold" : [asSent(threshold), unit(described)];
  const named = likely ? first.filter(([, chance]) => chance >= LIKELY) : first.slice(0, 1);
  const [tone, who] = finding(side, likely, unknown);
  return h(
    "p.crossing",
    { "data-key": JSON.stringify([network, quantity, side, choices.rewind]) },
    h("strong", { class: tone }, several && [name(quantity), ": "], `${who} ${side} `, limit),
    likely !== null &&
      unknown > 0 &&
      h("span.unsure", null, `Unsure of ${plural(unknown, "location")} with no current reading.`),
    h(
      "span",
      { "data-hold": true, "data-key": JSON.stringify([likely === null, likely > 0]) },
      !likely && named.length > 0 && (named[0][1] < 0.01 ? "Nearest: " : "Most at risk: "),
      named.map(([location, chance, estimate], place) => [
        place > 0 && ", ",
        locationButton(location, chosen),
        ` at ${rough(estimate)}`,
        unit(described),
        ` (${percent(chance)})`,
      ]),
      more(likely - named.length, { ...chosen, status: side }),
    ),
  );
}

/** "None" is said only when every location has a current reading. */
function finding(side, likely, unknown) {
  if (likely === null) return ["unsure", "Not known yet who is"];
  if (likely) return [side, `${plural(likely, "location")} likely`];
  return unknown ? ["unsure", "None known to be"] : [null, "None likely"];
}
