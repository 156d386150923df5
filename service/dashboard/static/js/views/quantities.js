// The tabs that switch between a network's quantities.

import { choosing } from "../choices.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { name, unit } from "./parts.js";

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
