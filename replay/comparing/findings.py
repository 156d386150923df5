"""Write the sentences that support or qualify a verdict."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from replay.comparing import choice
from replay.comparing.results import Results, Row
from replay.comparing.warnings import Warnings, advised_chance, gains_and_losses
from replay.playing.policies import DEADBAND, MARGIN_RULE, RANDOM, ROUND_ROBIN, label
from replay.scoring import first_scored
from replay.tables.table import Table, has_clock, sampled
from replay.wording import (
    MONTH_SECONDS,
    amount,
    count,
    joined,
    option,
    percent,
    spell_duration,
    times,
)

PLAIN = "round robin without estimates"
"""The name shown for the baseline, which polls in turn and uses each location's last value."""
# The user is warned if the 90% intervals contain less than this share of the true values.
POOR_COVERAGE = 0.8
MANY_UNANSWERED = 0.1
# Reporting on change is suggested if it would leave at most this share of the error.
MUCH_BETTER = 0.8
UNITS_OF_TIME = {
    "year": 12 * MONTH_SECONDS,
    "month": MONTH_SECONDS,
    "week": 604_800,
    "day": 86_400,
    "hour": 3600,
    "minute": 60,
}


class Alarms(NamedTuple):
    """The counts of caught spells, missed spells and false alarms.

    For the policy `random`, they are means over its seeds.
    """

    caught: float
    missed: float
    false: float

    @classmethod
    def of(cls, results: Results, policy: str, prefix: str = "") -> Self:
        figures = ("spells_caught", "spells_missed", "false_spells")
        return cls(*(results.value(policy, prefix + figure) for figure in figures))

    @classmethod
    def baseline(cls, results: Results) -> Self:
        return cls.of(results, ROUND_ROBIN, "last_value_")

    @classmethod
    def of_all(cls, results: Results) -> dict[str, Self]:
        """The alarms from each policy's estimates, and then the baseline's, by display name."""
        by_policy = {label(name): cls.of(results, name) for name in results.shown}
        return by_policy | {PLAIN: cls.baseline(results)}

    def __str__(self) -> str:
        return f"{self.caught:,.0f} caught, {self.missed:,.0f} missed and {self.false:,.0f} false"


def findings(results: Results, best: str) -> Iterator[str]:
    """Yield the sentences that follow the verdict. Most are about the policy `best`."""
    if results.max_error is not None:
        yield from _doubts_about_target(results, best, results.max_error)
    for quantity in results.quantities:
        if quantity.warns:
            yield from _warnings(quantity, best, quantity.index == results.index)
    if results.k >= results.scenario.max_k:
        return
    if results.thresholds:
        yield from _alarms(results, best)
    if choice.has_enough_steps(results):
        yield from _policies(results, best)
        yield from _on_change(results)
        yield from _remarks(results, best)
        for other in results.quantities:
            if other.index != results.index:
                yield _other_quantity(other, best)
    if results.scenario.sparse:
        yield _sparse(results, best)


def spells(results: Results) -> str:
    """The number of spells with their threshold, such as "42 spells above 50 NTU"."""
    return f"{count(results.value(ROUND_ROBIN, 'spells'), 'spell')} {_limits(results)}"


def new_spells(results: Results) -> str:
    """Like `spells`, without those that began too early to be warned of."""
    return f"{count(Warnings.of(results, ROUND_ROBIN).spells, 'new spell')} {_limits(results)}"


def warned(results: Results, policy: str) -> str:
    """What a policy's warnings did, and then the margin rule's."""
    ours, theirs = Warnings.of(results, policy), Warnings.of(results, MARGIN_RULE)
    early, their_early = (
        f" {ahead(it.lead_steps, results.table)} ahead on average," if it.warned else ""
        for it in (ours, theirs)
    )
    return (
        f"{label(policy)} warns of {ours.warned:,.0f} of {new_spells(results)},{early} with "
        f"{count(ours.false, 'false warning')} at warn_chance {results.warn_chance:g}. "
        f"The margin rule warns of {theirs.warned:,.0f},{their_early} with "
        f"{theirs.false:,.0f} false."
    )


def ahead(steps: float, table: Table) -> str:
    """How early a warning came, such as "2.4 hours"."""
    units = UNITS_OF_TIME | {"second": 1} if has_clock(table.times) else {}
    seconds = steps * table.step_seconds
    for unit, length in units.items():
        if seconds >= 1.5 * length:
            return f"{seconds / length:.1f} {unit}s"
    return f"{steps:.1f} steps"


def _limits(results: Results) -> str:
    assert results.thresholds
    limits = []
    for side, values in results.thresholds._asdict().items():
        if results.index == 0 and side in results.scenario.percentiles:
            limits.append(f"{side} p{results.scenario.percentiles[side]:g}")
        elif not np.isnan(values).all():
            limits.append(f"{side} {values[0]:,.12g} {results.table.unit or ''}".strip())
    return " or ".join(limits)


def polls(per_step: float, results: Results) -> str:
    """A rate of polling, such as "2 polls a day". Nodes that report on change send messages."""
    table, noun = results.table, "message" if results.scenario.on_change else "poll"
    rate = f"1 {noun}" if per_step == 1 else f"{round(per_step, 2):,g} {noun}s"
    if not has_clock(table.times):
        return f"{rate} a step"
    step = table.step_seconds
    for unit, seconds in UNITS_OF_TIME.items():
        if step == seconds:
            return f"{rate} {'an' if unit == 'hour' else 'a'} {unit}"
        if step % seconds == 0:
            return f"{rate} every {step / seconds:g} {unit}s"
    return f"{rate} every {step:g} s"


def duration(steps: float, table: Table) -> str:
    """A whole number of steps, such as "6 steps (1h)"."""
    if not has_clock(table.times):
        return count(steps, "step")
    return f"{count(steps, 'step')} ({spell_duration(round(steps) * table.step_seconds)})"


def saving(results: Results, policy: str) -> str:
    ours, ratio = (results.value(policy, each) for each in ("polls_per_step", "poll_savings"))
    return (
        f"{polls(ours, results)} {'does' if ours == 1 else 'do'} what about "
        f"{about(ours * ratio, ours):,g} do under {PLAIN}, a saving of {1 - 1 / ratio:.0%}"
    )


def about(needed: float, ours: float) -> float:
    """Round `needed`, round robin's polls per step, keeping enough digits to differ from `ours`."""
    return round(needed, 2 if needed - ours < 0.2 else 1 if needed - ours < 20 else None)


def _doubts_about_target(results: Results, best: str, limit: float) -> Iterator[str]:
    errors = results.curve(best, "estimate_rmse")
    misses = [k for k, error in errors.items() if k > results.k and error > limit]
    if misses and choice.meets_target(results, best):
        yield (
            f"Take care: k = {misses[-1]} misses the target, at "
            f"{amount(errors[misses[-1]], results.table.unit)}, so k = {results.k} may have met "
            "it by luck. Replay more steps, or allow more polls."
        )
    if not choice.has_enough_steps(results):
        yield "This rests on few readings; replay more steps to be sure."


def _warnings(results: Results, best: str, leads: bool) -> Iterator[str]:
    if not choice.has_enough_new_spells(results):
        return
    of = f" for {results.table.quantity}" if len(results.scenario.tables) > 1 else ""
    if results.max_error is not None or not leads:  # otherwise the headline says it
        yield f"At k = {results.k}{of}, {warned(results, best)}"
    margin = amount(Warnings.of(results, MARGIN_RULE).margin, results.table.unit)
    yield (
        f"The margin rule{of} warns while round robin's last value is within {margin} of the "
        "threshold. That margin comes closest to raising as many false warnings."
    )
    if clear := ", but ".join(joined(each) for each in gains_and_losses(results) if each):
        yield f"Against it, and by more than chance, {label(best)}'s warnings {clear}."
    else:
        yield f"What differs between it and {label(best)}'s warnings is slight, or could be chance."
    chance = advised_chance(results, best)
    then = Warnings.of(results, best, chance)
    action = f"Keep warn_chance{of} at {chance:g}"
    if chance != results.warn_chance:
        action = (
            f"Set warn_chance{of} to {chance:g}, in place of the {results.warn_chance:g} replayed"
        )
    yield (
        f"{action}. It best balances spells warned of ({then.warned:,.0f} of {then.spells:,.0f}) "
        f"and false warnings ({then.false:,.0f}). Go lower if a spell with no warning costs you "
        "more than a false warning."
    )


def _alarms(results: Results, best: str) -> Iterator[str]:
    if results.value(ROUND_ROBIN, "spells"):
        each = "; ".join(f"{name}, {alarms}" for name, alarms in Alarms.of_all(results).items())
        yield f"At k = {results.k}, of {spells(results)}: {each}."
        yield (
            "An alarm on a last value starts from a real reading, but stays on until the next "
            "poll. Reading by reading, the alarm error (1 - F1) is "
            f"{percent(results.value(ROUND_ROBIN, 'last_value_alarm_error'))} under {PLAIN}, and "
            f"{percent(results.value(best, 'alarm_error'))} with {label(best)}'s estimates."
        )
    elif false := Alarms.of(results, best).false:
        yield f"With no spell to catch, the estimates raised {count(false, 'false alarm')}."
    if results.max_error is not None:
        if choice.has_enough_spells(results) and (why := choice.alarm_shortfall(results, best)):
            yield f"The alarms are no gain over those on round robin's last values. {why}"
    elif choice.saves_polls(results, best):
        yield f"For the values, leaving alarms aside, {saving(results, best)}."


def _policies(results: Results, best: str) -> Iterator[str]:
    for name in sorted(choice.contenders(results), key=lambda name: name != best):
        yield _against_round_robin(results, name)
    if best == ROUND_ROBIN:
        return
    estimator, schedule = (
        results.value(best, f"poll_savings_from_{part}") for part in ("estimator", "schedule")
    )
    # Watching nodes owe much of their estimates to their bands, which polls would not give.
    if (
        choice.saves_polls(results, best)
        and estimator > schedule
        and not results.scenario.on_change
    ):
        yield "Most of the saving comes from the estimates, which work under any policy."
    figure = "spell_errors" if choice.has_enough_spells(results) else "estimate_rmse"
    if best != RANDOM and results.row(best, figure).versus_random in ("same", "worse"):
        yield "Polling at random comes about as close, so the policy matters little here."


def _against_round_robin(results: Results, policy: str) -> str:
    errors = {"error in the last values": results.row(policy, "rmse")}
    estimates = results.row(policy, "estimate_rmse")
    # Beating round robin's estimates is reported only if the policy's estimates also beat round
    # robin's last values.
    if estimates.outcome != "better" or estimates.value < results.value(ROUND_ROBIN, "rmse"):
        errors["error in the estimates"] = estimates
    if choice.has_enough_spells(results):
        errors["missed or false spells"] = results.row(policy, "spell_errors")
    changes = [
        f"{_change(error)} {kind}"
        for kind, error in errors.items()
        if error.outcome in ("better", "worse")
    ]
    lead = f"At k = {results.k}, {policy}"
    if not changes:
        return f"{lead} is no clear gain over round robin."
    return f"{lead} leaves {joined(changes)} than round robin."


def _change(error: Row) -> str:
    if error.ratio >= 2:
        return f"{times(error.ratio)} more" if math.isfinite(error.ratio) else "more"
    less = "fewer" if error.figure == "spell_errors" else "less"
    return f"{abs(error.ratio - 1):.0%} {less if error.ratio < 1 else 'more'}"


def _on_change(results: Results) -> Iterator[str]:
    """How devices with a fixed width compare with watching nodes or, if much better, with polls."""
    policy, unit = choice.best_watchers(results), results.table.unit
    ours = results.value(policy, "estimate_rmse")
    last, estimated = (results.row(DEADBAND, it) for it in ("rmse", "estimate_rmse"))
    if not results.scenario.on_change:
        if last.versus_best == "better" and last.value <= MUCH_BETTER * ours:
            yield (
                "Nodes that measure at every step and report on change would do much better. With "
                "as many messages, even their last values are off by only "
                f"{amount(last.value, unit)}, against {amount(ours)} for the estimates from polls. "
                f"If your nodes can do that, replay with {option('on_change', True)}."
            )
        return
    widths = [
        f"{width:,g} {each.table.unit or ''}".strip()
        + (f" in {each.table.quantity}" if len(results.quantities) > 1 else "")
        for each in results.quantities
        if not math.isnan(width := each.value(DEADBAND, "width"))
    ]
    heartbeat = results.value(DEADBAND, "heartbeat_seconds") / results.table.step_seconds
    yield (
        f"For devices that take only a fixed rule: report on a change of {' or '.join(widths)}, "
        f"and at least every {duration(heartbeat, results.table)}. Give the service these as "
        "deadband and heartbeat_seconds."
    )
    outcomes = {last.versus_best, estimated.versus_best}
    if policy == ROUND_ROBIN:
        ending = ""
    elif outcomes == {"worse"}:
        ending = " Watching nodes give clearly better values."
    elif "better" in outcomes:
        ending = " For the values, a fixed rule does better here."
    else:
        ending = " For the values, a fixed rule does about as well."
    rate = polls(results.value(DEADBAND, "polls_per_step"), results)
    yield (
        f"Such devices send {rate}. Their last values are off by {amount(last.value, unit)}, and "
        f"the service's estimates from them by {amount(estimated.value)}, against {amount(ours)} "
        f"under {label(policy)}.{ending}"
    )


def _remarks(results: Results, best: str) -> Iterator[str]:
    if risk := results.scenario.settings.get("risk"):
        figure, which = ("peak_recall", "highest") if risk > 0 else ("trough_recall", "lowest")
        shares = (f"{label(it)} {percent(results.value(it, figure))}" for it in results.policies)
        yield f"With risk {risk:g}, the share of the {which} readings polled: {', '.join(shares)}."
    if (coverage := results.value(best, "coverage")) < POOR_COVERAGE:
        yield (
            "The 90% intervals are too narrow for this data: they held "
            f"{percent(coverage)} of the unpolled readings."
        )
    if (unanswered := results.value(best, "unanswered_share")) > MANY_UNANSWERED:
        yield (
            f"{unanswered:.0%} of the polls found no reading. Where every sensor answers, "
            "fewer polls will do."
        )


def _other_quantity(results: Results, policy: str) -> str:
    table = results.table
    error = amount(results.value(policy, "estimate_rmse"), table.unit)
    gain = "there is no clear saving"
    if choice.saves_polls(results, policy):
        ratio = results.value(policy, "poll_savings")
        gain = f"{PLAIN} needs {times(ratio)} the polls to match them"
    text = f"At k = {results.k}, the estimates of {table.quantity} are off by {error}; {gain}."
    if results.value(ROUND_ROBIN, "spells") > 0:
        text += f" Of its {spells(results)}: {Alarms.of(results, policy)}; "
        text += f"under {PLAIN}, {Alarms.baseline(results)}."
    return text


def _sparse(results: Results, best: str) -> str:
    present = sampled(results.scenario.tables)
    samples = present[first_scored(len(present)) :].sum(axis=1).mean()
    return (
        "This record is sparse, so each policy chose among the locations sampled in a step. "
        f"At k = {results.k}, {label(best)} took "
        f"{results.value(best, 'polls_per_step') / samples:.0%} of the samples. Every figure is "
        "scored on all the samples, and those taken count as known. The record cannot show what "
        "happened between samples, or what a free choice of locations would gain."
    )
