"""Score policies from Python, with no service."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import pandas as pd

from replay.comparing.study import study
from replay.comparing.verdict import decide
from replay.datasets import Data, load_quantities
from replay.playing.fixed_rule import FixedRule
from replay.playing.loop import Detail, Played, play_in_process
from replay.playing.policies import COMPARED_BY_DEFAULT, DEADBAND, by_name, resolve
from replay.playing.scenario import Scenario, choose_k, prepare
from replay.scoring import Run
from replay.tables import ReadOptions
from scheduler import Policy

__all__ = ["FixedRule", "choose_k", "compare", "evaluate", "replay"]

# `kind` is treated as a network setting, not a reading option, so that it also applies to a table
# that is already loaded.
_READ_OPTIONS = {option.name for option in fields(ReadOptions)} - {"kind"}


def replay(
    table: Data,
    policy: str | Policy = "evar-raptor",
    k: int | None = None,
    *,
    estimates: bool = True,
    **options: Any,
) -> Run:
    """Replay one policy, and return its polls and estimates. Arguments are as for `evaluate`."""
    return _replay(_scenario(table, options), policy, k, estimates).runs[0]


def evaluate(
    table: Data,
    policy: str | Policy = "evar-raptor",
    k: int | None = None,
    *,
    estimates: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Replay one policy, and return its figures by name.

    `table` is a loaded table, or anything that `load` accepts, and `k` is the number of polls per
    step. `estimates=False` is faster, and leaves out the figures that score the estimates.
    `options` may include `history`, `sleep`, `on_change`, `fixed_rule`, `loss`, `plan`, `sparse`,
    `warn_within`, any network setting such as `risk`, and any reading option such as `timezone`.
    With several quantities, the top-level figures are the first quantity's, and the key
    `quantities` has the figures for every quantity.
    """
    scenario = _scenario(table, options)
    scores = _replay(scenario, policy, k, estimates).scores
    if len(scores) == 1:
        return scores[0].figures
    named = {name: each.figures for name, each in zip(scenario.quantities, scores, strict=True)}
    return {**scores[0].figures, "quantities": named}


def compare(
    table: Data,
    policies: Iterable[str | Policy] = COMPARED_BY_DEFAULT,
    k: int | None = None,
    *,
    jobs: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Compare policies with round robin. The arguments are as for `evaluate`.

    The frame has a row for each figure and policy, with its `value`, and its `difference` from
    round robin's. `low` and `high` are the difference's 95% confidence interval, and
    `attrs["verdict"]` has the verdict's sentences. `jobs` is how many replays run at once; by
    default, one for each core.
    """
    results = study(_scenario(table, options), by_name(policies), k, jobs=jobs)
    rows = results.frame
    rows = rows[(rows["quantity"] == results.table.quantity) & (rows["k"] == results.k)]
    if not results.scenario.on_change:
        rows = rows[rows["policy"] != DEADBAND]
    frame = rows[rows["seed"].isna() & rows["warn_chance"].isna()].set_index(["figure", "policy"])
    figures = frame.index.unique("figure")
    frame = frame.loc[figures, ["value", "difference", "low", "high"]]
    frame.attrs["verdict"] = decide(results).sentences
    return frame


def _scenario(data: Data, options: dict[str, Any]) -> Scenario:
    reading = {name: options.pop(name) for name in _READ_OPTIONS & options.keys()}
    return prepare(list(load_quantities(data, **reading).values()), **options)


def _replay(scenario: Scenario, policy: str | Policy, k: int | None, estimates: bool) -> Played:
    policy = resolve(policy) if isinstance(policy, str) else policy
    settings = scenario.network_settings(policy, scenario.choose_k(k))
    detail = Detail.HINDSIGHT if estimates else Detail.POLLS
    return play_in_process(scenario, settings, scenario.steps, detail)
