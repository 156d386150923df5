"""How well crossings are seen coming: the ranking, the stated chances, and real frosts by spell."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.accuracy.datasets import Dataset, first_rows, path_of
from benchmarks.accuracy.tabulate import in_parallel
from benchmarks.harness import Options, benchmark
from replay.datasets import load
from replay.evaluation import compare
from replay.scoring import Run, last_values
from replay.tables import ReadOptions

STEPS, WITHIN, OWN = 1500, 6, "p90"


class Question:
    """Will a location that is now under its own 90th percentile pass it within six steps?

    It is asked at every step of the table's second half.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._values = dataset, dataset.table.values
        self._thresholds = np.nanpercentile(self._values, 90, axis=0)
        self._asked = slice(len(self._values) // 2, len(self._values) - WITHIN)
        spans = sliding_window_view(self._values, WITHIN + 1, axis=0)[self._asked]
        self.crosses = (spans > self._thresholds[:, None]).any(axis=2)
        self.known = ~np.isnan(spans[..., 0]) & ~np.isnan(spans[..., 1:]).all(axis=2)
        self.under = self.known & (spans[..., 0] <= self._thresholds)

    def run(self, policy: str, **arguments: int) -> Run:
        return self._dataset.run(policy, above=OWN, warn_within=WITHIN, **arguments)

    def all_read(self) -> Run:
        return self.run("sequential", k=self._values.shape[1])

    def chances(self, run: Run) -> np.ndarray:
        return np.nan_to_num(run.chance_within[self._asked])

    def nearness(self, polled: np.ndarray) -> np.ndarray:
        """The margin rule's score: the last value less the threshold, in usual changes."""
        usual = np.nanstd(np.diff(self._values, axis=0), axis=0)
        found = (last_values(self._values, polled) - self._thresholds) / usual
        return np.nan_to_num(found[self._asked], nan=-np.inf)

    def average_precision(self, scores: np.ndarray) -> float:
        """The mean, over the crossings, of the share that crossed among those scored as high."""
        scores, crosses = scores[self.under], self.crosses[self.under]
        as_high = [
            len(each) - np.sort(each).searchsorted(scores[crosses])
            for each in (scores[crosses], scores)
        ]
        return float(np.mean(as_high[0] / as_high[1]))


def _datasets(options: Options) -> list[Dataset]:
    """The eight tables' first steps, without the locations that have no reading in them."""
    found = []
    for dataset in first_rows(options, STEPS):
        table, read = dataset.table, ~np.isnan(dataset.table.values).all(axis=0)
        names = [name for name, kept in zip(table.locations, read, strict=True) if kept]
        table = replace(table, locations=names, values=table.values[:, read])
        found.append(replace(dataset, table=table))
    return found


@benchmark
def warnings(options: Options):
    yield (
        "dataset",
        "all read: the margin rule",
        "the chance",
        "k = N/9: the margin rule",
        "`evar-raptor`",
        "`evar-field`",
    )
    datasets = _datasets(options)
    figures = in_parallel(_average_precisions, datasets)
    names = [dataset.table.name for dataset in datasets]
    for name, row in zip([*names, "mean"], [*figures, np.mean(figures, axis=0)], strict=True):
        yield name, *(f"{figure:.2f}" for figure in row)


def _average_precisions(dataset: Dataset) -> list[float]:
    question = Question(dataset)
    scores = (
        question.nearness(question.all_read().polled),
        question.chances(question.all_read()),
        question.nearness(dataset.run("sequential", estimates=False).polled),
        question.chances(question.run("evar-raptor")),
        question.chances(question.run("evar-field")),
    )
    return [question.average_precision(each) for each in scores]


@benchmark
def chances_within(options: Options):
    yield "tenth", "all read: stated", "came true", "k = N/9: stated", "came true"
    all_read, polled = np.sum(in_parallel(_tenths, _datasets(options)), axis=0)
    for tenth in range(10):
        shares = [
            f"{total / count:.0%}" if count else "–"
            for count, *totals in (all_read[:, tenth], polled[:, tenth])
            for total in totals
        ]
        yield f"{10 * tenth} to {10 * tenth + 10}%", *shares


def _tenths(dataset: Dataset) -> list[np.ndarray]:
    """By tenth of the stated chance: how many questions, their chances' sum, and the crossings.

    A network that polls cannot know which locations are under, so it is asked of all of them.
    """
    question = Question(dataset)

    def totals(run: Run, asked: np.ndarray) -> np.ndarray:
        stated = question.chances(run)[asked]
        by_tenth = partial(np.bincount, np.minimum(10 * stated, 9).astype(int), minlength=10)
        return np.array([by_tenth(), by_tenth(stated), by_tenth(question.crosses[asked])])

    return [
        totals(question.all_read(), question.under),
        totals(question.run("evar-field"), question.known),
    ]


@benchmark
def frost_warnings(options: Options):
    molene = load(path_of("molene_weather.csv", options), ReadOptions(value_column=("temp",)))
    table = Dataset(molene, options).rows(250 if options.quick else 0).table
    yield "nodes", "spells warned of", "not warned of", "hours ahead", "false warnings"
    ways = {"polled": {}, "sleeping": {"sleep": True}, "watching": {"on_change": True}}
    for way, arguments in ways.items():
        found = compare(table, ["evar-field"], below=2, warn_within=3, **arguments)["value"]
        rows = {way: "evar-field", "the margin rule, with as many false": "margin rule"}
        for name, policy in rows.items():
            warned, unwarned, lead, false = (
                found[figure, policy]
                for figure in ("spells_warned", "spells_unwarned", "lead_steps", "false_warnings")
            )
            yield name, f"{warned:.0f}", f"{unwarned:.0f}", f"{lead:.1f}", f"{false:.0f}"
