"""Each headline figure, worked out again from the trace with none of the replay's scoring."""

import csv
import itertools
import json
import math
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest

from replay.datasets import load
from replay.tables import ReadOptions
from scheduler import Network


@pytest.fixture
def traced(cli, tmp_path):
    """Runs the command. Gives its JSON, and by policy and step the locations polled."""

    def run(*words):
        printed = cli("run", *words, "--in-process", "--json", "--trace", "trace.csv").json
        polls = {}
        with (tmp_path / "trace.csv").open() as file:
            for row in csv.DictReader(file):
                of_policy = polls.setdefault(row["policy"], [[] for _ in range(printed["steps"])])
                of_policy[int(row["step"])].append(row["location"])
        return printed, polls

    return run


def samples(table, polls, estimates=True):
    """By location, each scored reading with its last value and its estimate."""
    network = Network(table.located(), step_seconds=table.step_seconds)
    last, seen = {}, {name: [] for name in table.locations}
    found = {name: [] for name in table.locations}
    for step, (at, names) in enumerate(zip(table.times, polls, strict=True)):
        row = dict(zip(table.locations, table.values[step].tolist(), strict=True))
        network.observe_many(names, [row[name] for name in names], [at] * len(names))
        last |= {name: row[name] for name in names if not math.isnan(row[name])}
        is_scored = step >= len(polls) // 4
        guesses = network.estimates(at).estimate if estimates and is_scored else None
        for column, (name, reading) in enumerate(row.items()):
            if math.isnan(reading):
                continue
            seen[name].append(reading)
            if not is_scored:
                continue
            # A location that was never read gets the worst of three guesses.
            unread = (min(seen[name]), max(seen[name]), np.mean(list(last.values())))
            held = last.get(name, max(unread, key=lambda guess: abs(guess - reading)))
            is_estimated = estimates and name in last and name not in names
            found[name].append((reading, held, guesses[column] if is_estimated else held))
    return found


def errors(found):
    """Of the last values, and of the estimates."""
    reading, *guesses = np.array([each for rows in found.values() for each in rows]).T
    return [math.sqrt(np.mean((guess - reading) ** 2)) for guess in guesses]


def spells(found, limits, which):
    counts = {"caught": 0, "missed": 0, "false": 0}
    for name, rows in found.items():
        pairs = [(row[0] > limits[name], row[which] > limits[name]) for row in rows]
        for is_beyond, run in itertools.groupby(pairs, key=lambda pair: pair[0]):
            if is_beyond:
                counts["caught" if any(alarm for _, alarm in run) else "missed"] += 1
        for place, (is_alarm, run) in enumerate(itertools.groupby(pairs, key=lambda pair: pair[1])):
            counts["false"] += place > 0 and is_alarm and not any(beyond for beyond, _ in run)
    return counts


def polls_a_step(polls):
    return np.mean([len(names) for names in polls[len(polls) // 4 :]])


def numbers(sentence):
    return [float(each.replace(",", "")) for each in re.findall(r"\b\d[\d,]*\.?\d*", sentence)]


@pytest.fixture(params=["dense", "sparse", "conductance"])
def record(request, walks, as_csv):
    """A table, and the words that name it to the command."""
    if request.param == "conductance":
        path = request.getfixturevalue("shared_data") / "fraser_water_quality.csv"
        table = load(path, ReadOptions(value_column=["conductance"]))
        return table, (path, "--value-column", "conductance")
    rng = np.random.default_rng(0)
    values = rng.normal(20, 5, (240, 1)) + rng.normal(0, 2, (240, 6))
    values[rng.random(values.shape) < (0.45 if request.param == "sparse" else 0.05)] = np.nan
    table = replace(walks(steps=240), values=values.round(2))
    return table, (as_csv(table),)


BOTH = ("--k", 2, "--policy", "evar-field", "--policy", "sequential")


@pytest.mark.slow
def test_the_errors_and_the_saving(traced, record):
    table, data = record
    printed, polls = traced(*data, *BOTH)
    recomputed = {name: errors(samples(table, each)) for name, each in polls.items()}
    for result in printed["results"]:
        figures = [result["rmse"], result["estimate_rmse"]]
        assert figures == pytest.approx(recomputed[result["policy"]], rel=1e-3)

    # Round robin's last values match that error between two values of k.
    decision = printed["decision"]
    target, ours = recomputed[decision["policy"]][1], polls_a_step(polls[decision["policy"]])
    squares, rates = [], []
    for k in (math.ceil(decision["round_robin_k"]), math.floor(decision["round_robin_k"])):
        theirs = traced(*data, "--k", k, "--policy", "sequential")[1]["sequential"]
        squares.append(errors(samples(table, theirs, estimates=False))[0] ** 2)
        rates.append(polls_a_step(theirs))
    assert squares[0] <= target**2 <= squares[1]
    needed = np.interp(target**2, squares, rates)
    headline, advice = map(numbers, printed["verdict"][:2])
    assert headline[0] == pytest.approx(ours, abs=0.006)
    assert headline[-2] == pytest.approx(needed, abs=0.06)
    assert headline[-1] == pytest.approx(100 * (1 - ours / needed), abs=0.6)
    assert advice[-2:] == pytest.approx([target, recomputed["sequential"][0]], rel=0.006)


@pytest.mark.slow
@pytest.mark.parametrize("record", ["dense", "sparse"], indirect=True)
def test_the_spells_and_the_thresholds(traced, record):
    table, data = record
    printed, polls = traced(*data, *BOTH, "--above", "p85")
    decision = printed["decision"]
    sent = json.loads(shlex.split(decision["thresholds_request"])[-1])
    limits = {each["location"]: each["above"] for each in sent}
    assert list(limits.values()) == pytest.approx(np.nanpercentile(table.values, 85, axis=0))

    found = {name: samples(table, each) for name, each in polls.items()}
    alarms = {name: spells(each, limits, which=2) for name, each in found.items()}
    today = spells(found["sequential"], limits, which=1)
    assert decision["alarms"]["policies"] == alarms
    assert decision["alarms"]["last_values"] == today
    ours, total = alarms[decision["policy"]], today["caught"] + today["missed"]
    assert decision["worth_it"]
    assert numbers(printed["verdict"][0])[1:] == [
        ours["caught"],
        total,
        ours["false"],
        today["caught"],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("record", ["dense", "sparse"], indirect=True)
def test_the_k_that_meets_a_target(traced, record):
    table, data = record
    printed, polls = traced(*data, "--policy", "sequential", "--max-error", 2)
    assert errors(samples(table, polls["sequential"]))[1] <= 2

    enough = printed["decision"]["round_robin_k"]
    short, met = (
        traced(*data, "--policy", "sequential", "--k", k)[1]["sequential"]
        for k in (enough - 1, enough)
    )
    assert errors(samples(table, met, False))[0] <= 2 < errors(samples(table, short, False))[0]
    ours, theirs = polls_a_step(polls["sequential"]), polls_a_step(met)
    expected = [round(ours, 2), 2, round(theirs, 2), round(100 * (1 - ours / theirs))]
    assert numbers(printed["verdict"][0]) == expected
