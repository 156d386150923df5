"""Pick the best policy, and test whether it beats the baseline.

The baseline is round robin with no estimates, which uses each location's last value.
"""

import math
from statistics import fmean

from replay.comparing.results import Results, Row
from replay.playing.policies import RANDOM, ROUND_ROBIN

# Alarms are judged only if the record has at least this many spells (runs of readings beyond the
# threshold). Fewer would say too little about future spells.
FEWEST_SPELLS = 10


def leading(results: Results) -> Results:
    """The results for the quantity that the verdict is about.

    This is the first quantity that has a threshold. If none has one, or if the user set an error
    target, it is the first quantity.
    """
    watched = [each for each in results.quantities if each.thresholds]
    return watched[0] if watched and results.max_error is None else results.quantities[0]


def best_policy(results: Results) -> str:
    """Choose the policy to recommend.

    This is round robin, unless another policy is clearly better. Warnings are compared first, then
    alarms and then estimates, over all the quantities. If some policies meet the error target, only
    those are considered. With no target and no warnings, the same goes for those that improve on
    the baseline's alarms.
    """
    lead = leading(results)
    names = [*contenders(results), ROUND_ROBIN]
    if results.max_error is not None:
        names = [name for name in names if meets_target(lead, name)] or names
    elif not lead.warns:
        names = [name for name in names if improves_alarms(lead, name)] or names
    watched = [each for each in results.quantities if has_enough_spells(each)]
    judged = {
        "warning_error": watched,
        "spell_errors": watched,
        "estimate_rmse": results.quantities,
    }
    for figure, quantities in judged.items():
        errors = {name: [each.row(name, figure) for each in quantities] for name in names}
        ratios = {name: _mean_ratio(rows) for name, rows in errors.items()}
        outcomes = {name: {row.outcome for row in rows} for name, rows in errors.items()}
        if better := [name for name in names if "better" in outcomes[name] and ratios[name] < 1]:
            return min(better, key=ratios.__getitem__)
        names = [name for name in names if "worse" not in outcomes[name]] or names
    return ROUND_ROBIN if ROUND_ROBIN in names else min(names, key=ratios.__getitem__)


def best_watchers(results: Results) -> str:
    """The policy that a fixed rule is set against: the best, unless round robin beat watchers."""
    best = best_policy(results)
    if best != ROUND_ROBIN or not results.scenario.on_change:
        return best
    errors = {name: results.value(name, "estimate_rmse") for name in contenders(results)}
    return min(errors, key=errors.__getitem__, default=best)


def contenders(results: Results) -> list[str]:
    """The policies to judge against round robin. `random` is included only if there is no other."""
    others = [name for name in results.policies if name != ROUND_ROBIN]
    return [name for name in others if name != RANDOM] or others


def meets_target(results: Results, policy: str) -> bool:
    assert results.max_error is not None
    return results.value(policy, "estimate_rmse") <= results.max_error


def saves_polls(results: Results, policy: str) -> bool:
    clear = results.row(policy, "estimate_rmse").versus_last_values == "better"
    return clear and results.value(policy, "poll_savings") >= 1


def has_enough_steps(results: Results) -> bool:
    return results.row(ROUND_ROBIN, "estimate_rmse").versus_last_values != "unknown"


def has_enough_spells(results: Results) -> bool:
    return results.value(ROUND_ROBIN, "spells") >= FEWEST_SPELLS


def has_enough_new_spells(results: Results) -> bool:
    """Whether enough spells began in the scored steps to judge warnings by."""
    figures = "spells_warned", "spells_unwarned"
    return sum(results.value(ROUND_ROBIN, each) for each in figures) >= FEWEST_SPELLS


def improves_alarms(results: Results, policy: str) -> bool:
    return has_enough_spells(results) and not alarm_shortfall(results, policy)


def alarm_shortfall(results: Results, policy: str) -> str | None:
    """A sentence on why a policy's alarms do not beat the baseline's, or None if they do."""
    if results.row(policy, "spells_missed").versus_last_values != "better":
        return "The estimates do not catch clearly more spells."
    baseline = results.value(ROUND_ROBIN, "last_value_spell_errors")
    if results.value(policy, "spell_errors") >= baseline:
        return (
            "Each further spell caught costs at least one false alarm. That pays only if a missed "
            "spell costs you much more than a false alarm."
        )
    # An alarm that is always on would catch every spell and never count as false, so the alarms
    # are also checked reading by reading.
    if results.row(policy, "alarm_error").versus_last_values == "worse":
        return "The estimates catch more, but their alarms stay on when they should not."
    return None


def _mean_ratio(rows: list[Row]) -> float:
    return fmean([row.ratio for row in rows if not math.isnan(row.ratio)] or [1.0])
