// The list that a gateway would get now, and why each location is on it.

import { choosing } from "../choices.js";
import { h } from "../dom.js";
import { count, duration } from "../format.js";
import { menu, name, panel, total } from "./parts.js";

const LABELS = { evar: "Most to learn", "warm-up": "Warm-up", overdue: "Overdue", retry: "Retry", baseline: "Baseline" };
const RETRIES = { silent: "Gave no answer last time", suspect: "To check a wild reading" };

export function next(summary) {
  const { gateway, gateways, next: picks } = summary;
  const k = Math.min(gateway.k, total(summary));
  const options = gateways.map((each) => [each.gateway, each.gateway ? `Gateway ${each.gateway}` : "Unnamed gateway"]);
  const share = `${count(k)} of ${count(total(summary))} each step`;
  return panel("next", ["Next to poll", h("span.aside", null, picks.length && picks.length < k ? `${share}; the first ${picks.length}` : share)],
    (gateways.length > 1 || gateway.gateway !== "") && menu("gateway", "Gateway", options, gateway.gateway),
    picks.length
      ? h("ol.picks", null, picks.map((pick, place) => card(pick, place, summary.policy)))
      : h("p.nothing", null, "No location is eligible: each is disabled, out of this gateway's reach, or within its minimum interval."));
}

function card(pick, place, policy) {
  return h("li", null, h("button.pick", choosing({ location: pick.location }),
    h("span.who", null, h("span.rank", null, place + 1), name(pick.location)),
    h(`span.reason.${pick.reason}`, null, LABELS[pick.reason]),
    h("span.why", null, why(pick, policy))));
}

function why({ reason, status, age_seconds: age, pace }, policy) {
  if (reason === "retry") return RETRIES[status] ?? "Its answer is still awaited";
  if (age === null) return "Never read";
  const unread = `Unread for ${duration(age)}`;
  if (reason !== "evar" || pace === null || !policy.startsWith("evar")) return unread;
  // The gain rate goes with the square of the change.
  const speed = Math.sqrt(pace);
  return `${unread} · ${speed.toFixed(1)}× usual drift`;
}
