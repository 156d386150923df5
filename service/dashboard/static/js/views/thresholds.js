// The thresholds panel: which locations are likely to be beyond a threshold.

import { choices } from "../choices.js";
import { h } from "../dom.js";
import { asSent, percent, plural, rough } from "../format.js";
import { LIKELY, locationButton, more, name, unit } from "./parts.js";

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
  const chance = (line) => line[`chance_${side}`];
  const named = likely ? first.filter((line) => chance(line) >= LIKELY) : first.slice(0, 1);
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
      !likely && named.length > 0 && (chance(named[0]) < 0.01 ? "Nearest: " : "Most at risk: "),
      named.map((line, place) => [
        place > 0 && ", ",
        locationButton(line.location, chosen),
        ` at ${rough(line.estimate)}`,
        unit(described),
        ` (${percent(chance(line))})`,
      ]),
      more(likely - named.length, { ...chosen, status: side }),
    ),
  );
}

/** The tone and the words. "None likely" is an all-clear, so it needs a current reading from everywhere. */
function finding(side, likely, unknown) {
  if (likely === null) return ["unsure", "Not known yet which locations are"];
  if (likely) return [side, `${plural(likely, "location")} likely`];
  return unknown ? ["unsure", "None known to be"] : [null, "None likely"];
}
