"""Decide whether a policy is worth using, and say so in plain sentences."""

import json
import math
import shlex
from dataclasses import dataclass, field
from typing import Any

from replay.comparing import choice
from replay.comparing.findings import (
    PLAIN,
    Alarms,
    findings,
    new_spells,
    polls,
    saving,
    spells,
    warned,
)
from replay.comparing.results import Results
from replay.comparing.warnings import advised_chance, gains_and_losses
from replay.playing.policies import ROUND_ROBIN, label
from replay.scoring.bootstrap import fewest_steps
from replay.wording import amount, count, option
from scheduler import POLICIES

USUAL_URL = "http://localhost:8000"
# More locations in one command could exceed a shell's limit on the length of an argument.
LOCATIONS_PER_COMMAND = 250


@dataclass
class ReplayVerdict:
    """The decision, and how to act on it. `worth_it` is None if the data cannot say."""

    headline: str
    worth_it: bool | None = None
    advice: str = ""
    policy: str = ROUND_ROBIN
    round_robin_k: float | None = None
    """The k at which round robin's last values match the policy; None if no saving is clear."""
    round_robin_polls: float | None = None
    """Round robin's polls per step at that k. On a sparse record they are fewer than k."""
    settings: dict[str, Any] | None = None
    request: str | None = None
    thresholds: list[dict[str, Any]] | None = None
    """Each location's thresholds for `PUT /locations`, if they were given as percentiles."""
    thresholds_request: str | None = None
    findings: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [each for each in (self.headline, self.advice, *self.findings) if each]


def decide(results: Results, url: str = USUAL_URL) -> ReplayVerdict:
    """Decide whether the best policy is worth using.

    It is judged by the error target if there is one, else by its warnings if they were scored, else
    by its alarms if there are thresholds, and else by the polls that it saves. `url` is the
    service's address in the suggested commands.
    """
    lead, best, scenario = choice.leading(results), choice.best_policy(results), results.scenario
    if lead.max_error is not None:
        verdict = _on_target(lead, best, lead.max_error)
    elif lead.k >= scenario.max_k and not lead.warns:
        what = "sample is taken" if scenario.sparse else "location is polled at every step"
        verdict = ReplayVerdict(f"With k = {lead.k} every {what}; try a smaller {option('k')}.")
    elif not choice.has_enough_steps(lead):
        verdict = _too_short(lead)
    elif lead.warns:
        verdict = _on_warnings(lead, best)
    else:
        verdict = _on_alarms(lead, best) if lead.thresholds else _on_polls(lead, best)
    if len(scenario.tables) > 1:
        verdict.headline = f"{lead.table.quantity}: {verdict.headline}"
    if verdict.worth_it is not False:
        verdict.policy = best
    if verdict.worth_it:
        verdict.advice = _advice(lead, best)
    if verdict.worth_it and best in POLICIES:
        advised = scenario.declaring(
            {"warn_chance": advised_chance(each, best)}
            if choice.has_enough_new_spells(each)
            else {}
            for each in results.quantities
        )
        verdict.settings = advised.network_settings(best, lead.k)
        verdict.request = _put(f"{url}/networks/default", verdict.settings)
    if scenario.percentiles:
        verdict.thresholds = own = scenario.own_thresholds()
        verdict.thresholds_request = "\n".join(
            _put(f"{url}/locations", own[start : start + LOCATIONS_PER_COMMAND])
            for start in range(0, len(own), LOCATIONS_PER_COMMAND)
        )
    verdict.findings = list(findings(lead, best))
    return verdict


def _too_short(results: Results) -> ReplayVerdict:
    steps, k = len(results.table.times), results.k
    # A quarter of the steps is not scored.
    needed = math.ceil(fewest_steps(results.cycle_steps) * 4 / 3)
    if steps >= needed:
        return ReplayVerdict(
            "There are too few readings to judge by: long stretches of the record have none.",
            advice="Replay only the part that has readings.",
        )
    larger_k = f", or try a larger {option('k')}" if steps >= fewest_steps(1) * 4 / 3 else ""
    return ReplayVerdict(
        f"There are too few steps to judge by: k = {k} needs about {needed:,}, "
        f"and this replay has {steps:,}.",
        advice=f"Replay more steps{larger_k}.",
    )


def _on_polls(results: Results, policy: str) -> ReplayVerdict:
    if choice.saves_polls(results, policy):
        return _with_saving(f"Worth it: {saving(results, policy)}.", results, policy)
    return ReplayVerdict(
        f"Not worth it at {_rate(results, policy)}: there is no clear saving over {PLAIN}.",
        False,
        f"Keep polling in turn and using each location's last value, or try another {option('k')}.",
    )


def _on_alarms(results: Results, policy: str) -> ReplayVerdict:
    if not choice.has_enough_spells(results):
        return _too_few_spells("alarms", spells(results))
    ours, theirs = Alarms.of(results, policy), Alarms.baseline(results)
    baseline_false = f"{theirs.false:,.0f}" if theirs.false else "none"
    who = "round robin with estimates" if policy == ROUND_ROBIN else policy
    tally = (
        f"at {_rate(results, policy)}, {who} catches {ours.caught:,.0f} of {spells(results)}, "
        f"with {count(ours.false, 'false alarm')}. {PLAIN.capitalize()} catches "
        f"{theirs.caught:,.0f}, with {baseline_false}."
    )
    if why := choice.alarm_shortfall(results, policy):
        keep = f"Keep polling in turn, with alarms on last values, or try another {option('k')}."
        return ReplayVerdict(f"Not worth it for the alarms: {tally}", False, f"{why} {keep}")
    return _with_saving(f"Worth it for the alarms: {tally}", results, policy)


def _on_warnings(results: Results, policy: str) -> ReplayVerdict:
    if not choice.has_enough_new_spells(results):
        return _too_few_spells("warnings", new_spells(results))
    tally = f"at {_rate(results, policy)}, {warned(results, policy)}"
    gains, losses = gains_and_losses(results)
    if bool(gains) == bool(losses):
        advice = "Choose by the table of warnings, or replay a record with more spells."
        return ReplayVerdict(f"No clear winner for the warnings: {tally}", advice=advice)
    if losses:
        advice = f"Keep the margin rule, or try another {option('k')} or {option('warn_within')}."
        return ReplayVerdict(f"Not worth it for the warnings: {tally}", False, advice)
    return _with_saving(f"Worth it for the warnings: {tally}", results, policy)


def _too_few_spells(judged: str, held: str) -> ReplayVerdict:
    return ReplayVerdict(
        f"The {judged} cannot be judged: the scored steps hold {held}, "
        f"and at least {choice.FEWEST_SPELLS} are needed.",
        advice="Replay a record with more of them, or a threshold that is passed more often.",
    )


def _with_saving(headline: str, results: Results, policy: str) -> ReplayVerdict:
    verdict = ReplayVerdict(headline, worth_it=True)
    if choice.saves_polls(results, policy):
        ours, ratio = (results.value(policy, each) for each in ("polls_per_step", "poll_savings"))
        verdict.round_robin_k = results.value(policy, "round_robin_k")
        verdict.round_robin_polls = ours * ratio
    return verdict


def _on_target(results: Results, policy: str, limit: float) -> ReplayVerdict:
    k, table, max_k = results.k, results.table, results.scenario.max_k
    within = f"the error within {limit:g} {table.unit or ''}".strip()
    plain = results.value(ROUND_ROBIN, "smallest_k_last_values")
    if plain <= k:
        return ReplayVerdict(
            f"Not worth it: {PLAIN} keeps {within} at {_rate(results, ROUND_ROBIN)}.",
            False,
            f"Poll in turn with k = {k}, and use each location's last value.",
        )
    if not choice.meets_target(results, policy):
        return ReplayVerdict(f"No k up to {max_k} keeps {within}.")
    ours = results.value(policy, "polls_per_step")
    text = f"Worth it: {polls(ours, results)} {'keeps' if ours == 1 else 'keep'} {within}"
    if math.isnan(plain):
        return ReplayVerdict(f"{text}, which {PLAIN} misses at every k up to {max_k}.", True)
    theirs = results.value(ROUND_ROBIN, "polls_per_step", int(plain))
    text += f", where {PLAIN} needs {round(theirs, 2):,g}, a saving of {1 - ours / theirs:.0%}."
    return ReplayVerdict(text, True, round_robin_k=int(plain), round_robin_polls=theirs)


def _advice(results: Results, policy: str) -> str:
    """How to run the network so that it does what was replayed."""
    k, table, scenario = results.k, results.table, results.scenario
    use = "Keep round robin" if policy == ROUND_ROBIN else f"Use {label(policy)}"
    sentences = [f"{use} with k = {k} of the {len(table.locations):,} locations."]
    if scenario.history:
        sentences.append("First give the service your record, with raptor-replay load.")
    if scenario.sleep and policy == ROUND_ROBIN:
        sentences.append("Let the nodes report in turn at a fixed interval; they need no /wake.")
    elif scenario.on_change:
        sentences.append(
            'Set "watches": true for each location, with PUT /locations. After each report, a node '
            "asks GET /wake, and reports again then, or as soon as a reading leaves its band. So k "
            "is an average."
        )
    elif scenario.sleep:
        sentences.append("After each report, a node asks GET /wake and sleeps until that time.")
    elif scenario.plan and policy != ROUND_ROBIN:
        sentences.append(f"Ask GET /plan?steps={scenario.plan}, follow it, and then ask again.")
    if results.warns:
        sentences.append("GET /estimates then gives each location's warning.")
    if k >= scenario.max_k and results.max_error is None:
        return " ".join(sentences)
    source = f"Between {'reports' if scenario.on_change else 'polls'}, read"
    if choice.improves_alarms(results, policy):
        source = "Raise alarms on the readings and on"
    ours = amount(results.value(policy, "estimate_rmse"), table.unit or "in the data's units")
    theirs = amount(results.value(ROUND_ROBIN, "rmse"))
    sentences.append(
        f"{source} the service's estimates. The typical error (RMSE) over all readings is then "
        f"{ours}, against {theirs} for round robin's last values."
    )
    return " ".join(sentences)


def _rate(results: Results, policy: str) -> str:
    return polls(results.value(policy, "polls_per_step"), results)


def _put(url: str, body: object) -> str:
    text = json.dumps(body, ensure_ascii=False)
    return f"curl -X PUT {shlex.quote(url)} --json {shlex.quote(text)}"
