// The thresholds panel: which locations are likely beyond a threshold, and which may cross one, and when.

import { choices } from "../choices.js";
import { h } from "../dom.js";
import { asSent, duration, percent, plural, soon } from "../format.js";
import { CROSSES, LIKELY, locationButton, more, name, quantityNamed, shownFor, unit } from "./parts.js";

export function thresholds(summary) {
  const { crossings } = summary;
  if (!crossings.length) return null;
  const unwarned = crossings.filter((each) => quantityNamed(summary, each.quantity).warnWithin === null);
  const ahead = crossings.some((each) => each.warned > 0) ? ".ahead" : "";
  return h(
    `section.panel${crossings.some((each) => each.count > 0) ? ".crossed" : ahead}`,
    { id: "thresholds", "data-key": "thresholds", "aria-label": "Thresholds" },
    crossings.map((each) => [
      (each.count > 0 || !each.warned) && present(each, wording(each, summary)),
      each.warned > 0 && coming(each, wording(each, summary)),
    ]),
    unwarned.length > 0 && howToBeWarned(unwarned[0], summary),
  );
}

/** What both lines about one threshold need. `chosen` is what a click on one of its locations also chooses. */
function wording({ quantity, side, threshold, count: likely, unknown }, summary) {
  const several = summary.quantities.length > 1;
  const described = quantityNamed(summary, quantity);
  return {
    at: summary.at,
    described,
    key: [summary.network, quantity, side, choices.rewind],
    chosen: several ? { quantity } : {},
    prefix: several && [name(quantity), ": "],
    limit: threshold === null ? "the local threshold" : [asSent(threshold), unit(described)],
    within: described.warnWithin ? ` within ${duration(described.warnWithin)}` : "",
    unsure:
      likely !== null &&
      unknown > 0 &&
      h("span.unsure", null, `Unsure of ${plural(unknown, "location")} with no current reading.`),
  };
}

function present({ side, count: likely, unknown, stays_clear: staysClear, first }, words) {
  const chance = (line) => (likely ? null : line[`chance_${side}_within`]) ?? line[`chance_${side}`];
  const named = likely ? first.filter((line) => chance(line) >= LIKELY) : first.slice(0, 1);
  const [tone, who] = finding(side, likely, unknown);
  // An all-clear covers the span only if that is known. Otherwise the chance beside it names the span.
  const coversSpan = tone === null && staysClear;
  const span = likely || coversSpan ? "" : words.within;
  return h(
    "p.crossing",
    { "data-key": JSON.stringify(words.key) },
    h("strong", { class: tone }, words.prefix, `${who} ${side} `, words.limit, coversSpan && words.within),
    words.unsure,
    h(
      "span",
      { "data-hold": true, "data-key": JSON.stringify([likely === null, likely > 0]) },
      !likely && named.length > 0 && (chance(named[0]) < 0.01 ? "Nearest: " : "Most at risk: "),
      named.map((line, place) => [
        place > 0 && ", ",
        locationButton(line.location, words.chosen),
        ` at ${shownFor(line)(line.estimate)}`,
        unit(words.described),
        ` (${percent(chance(line))}${span})`,
      ]),
      more(likely - named.length, { ...words.chosen, status: side }),
    ),
  );
}

function coming({ side, count: likely, warned, soonest }, words) {
  const who = plural(warned, likely ? "more location" : "location");
  return h(
    "p.crossing",
    { "data-key": JSON.stringify([...words.key, "warned"]) },
    h("strong.warned", null, words.prefix, `${who} may ${CROSSES[side]} `, words.limit, words.within),
    !likely && words.unsure,
    h(
      "span",
      { "data-hold": true, "data-key": "soonest" },
      soonest.map((line, place) => [
        place > 0 && ", ",
        locationButton(line.location, words.chosen),
        ` ${soon(line.crossing_at, words.at)} (${percent(line[`chance_${side}_within`])})`,
      ]),
      more(warned - soonest.length, { ...words.chosen, status: "warned" }),
    ),
  );
}

/** The tone and the words. "None likely" is an all-clear, so it needs a current reading from everywhere. */
function finding(side, likely, unknown) {
  if (likely === null) return ["unsure", "Not known yet which locations are"];
  if (likely) return [side, `${plural(likely, "location")} likely`];
  return unknown ? ["unsure", "None known to be"] : [null, "None likely"];
}

function howToBeWarned({ quantity }, { quantities, network }) {
  return h(
    "p.hint",
    { "data-key": "hint" },
    "To be warned ahead, set ",
    h("code", null, "warn_within_seconds"),
    quantities.length > 1 && [" for ", name(quantity)],
    " with ",
    h("code", null, "PUT /networks/", name(encodeURIComponent(network))),
    ".",
  );
}
