"""Scoring warnings by spell, beside the margin rule."""

from dataclasses import replace

import numpy as np
import pytest

from replay.comparing.study import study
from replay.comparing.verdict import decide
from replay.comparing.warnings import held
from replay.errors import ReplayError
from replay.evaluation import compare, evaluate, replay
from replay.networks.in_process import InProcess
from replay.playing.policies import by_name
from replay.playing.scenario import prepare
from replay.scoring import AlarmThresholds, WarningScorer, first_scored, last_values

ABOVE_FIVE = AlarmThresholds(below=np.nan, above=5)


def scored(readings, warnings, within=2):
    """Readings are drawn as `#` beyond, `.` within and ` ` missing, and warnings as `!`."""
    values = np.array([[{"#": 9, ".": 0, " ": np.nan}[it]] for it in readings])
    warning = np.array([[it == "!"] for it in warnings])
    tallies = WarningScorer(values, ABOVE_FIVE, within).tallies(warning)
    return {name: tally.value for name, tally in tallies.items()}


@pytest.mark.parametrize(
    ("readings", "warnings", "warned", "unwarned", "false"),
    [
        ("....##....", "..!!!!....", 1, 0, 0),
        ("....##....", "....!!....", 0, 1, 0),  # an alarm is no warning
        ("....##....", "!!........", 0, 1, 1),  # too early
        ("....##....", ".!!!!!!...", 1, 0, 0),  # a little early, and a little slow to end
        ("..#.#.....", "..!.......", 0, 2, 0),  # it belongs to the spell before
        ("..# #.....", ".!........", 1, 0, 0),  # a blank ends no spell
        (" ##.......", "..........", 0, 0, 0),  # under way at the first reading
        ("..........", "!.!!......", 0, 0, 2),
        ("..........", "........!!", 0, 0, 0),  # the record ends too soon to tell
        (".     ....", "..!!......", 0, 0, 0),  # nothing was read to tell by
        ("........#.", "!!!!!!!!!!", 1, 0, 3),  # always on
    ],
)
def test_spells_and_false_warnings(readings, warnings, warned, unwarned, false):
    found = scored(readings, warnings)
    counts = found["spells_warned"], found["spells_unwarned"], found["false_warnings"]
    assert counts == (warned, unwarned, false)


def test_the_lead_counts_from_the_first_warning_in_the_span():
    found = scored(".....#....#....#", "!!!!!!...!!.....", within=3)
    assert (found["lead_steps"], found["late_steps"]) == ((3 + 1) / 2, 0 + 2 + 3)


@pytest.fixture
def tides(walks):
    """Seven locations with one daily cycle. A margin cannot tell its rise from its fall."""
    rng, hours = np.random.default_rng(0), np.arange(360)[:, None]
    values = 10 * np.sin(2 * np.pi * hours / 24) + rng.normal(0, 0.5, (360, 7))
    table = walks([1] * 7, steps=360)
    times = table.times[0] + 3600.0 * hours.ravel()
    return replace(table, values=values.round(2), times=times, step_seconds=3600.0)


@pytest.mark.slow
def test_the_command_scores_warnings_beside_the_margin_and_advises_a_chance(cli, as_csv, tides):
    words = "run", as_csv(tides), "--in-process", "--policy", "sequential", "--k", 1
    found = cli(*words, "--above", 7, "--warn-within", 3, "--json").json
    ours, margin = found["warnings"], found["warnings"]["margin_rule"]
    assert ours["warned"] + ours["unwarned"] == ours["spells"] >= 60
    assert ours["warned"] == found["results"][0]["spells_warned"] > 0.9 * ours["spells"]
    assert 1 <= ours["lead_steps"] <= 3
    assert found["verdict"][0].startswith("Worth it for the warnings")

    last = last_values(tides.values, replay(tides, "sequential", 1, estimates=False).polled)
    scorer = WarningScorer(tides.values[90:], AlarmThresholds(below=np.nan, above=7), 3)
    again = scorer.tallies(7 - last[90:] <= margin["margin"])
    assert (again["spells_warned"].value, again["false_warnings"].value) == (
        margin["warned"],
        margin["false"],
    )
    errors = {each["warn_chance"]: each["error"] for each in ours["by_warn_chance"]}
    assert errors[ours["advised_warn_chance"]] <= min(errors.values()) / 0.98
    settings = found["decision"]["settings"]
    assert settings["warn_within_seconds"] == 3 * 3600
    assert settings["warn_chance"] == ours["advised_warn_chance"]


@pytest.mark.slow
def test_with_every_location_read_the_margin_raises_as_many_false_warnings(walks):
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 1, (205, 6))
    table = replace(walks(steps=200), values=sum(noise[lag : lag + 200] for lag in range(5)))
    found = compare(table, ["sequential"], 6, above=2, warn_within=2)
    false = found.loc["false_warnings", "value"]
    assert false["sequential"] > 10
    assert false["margin rule"] == pytest.approx(false["sequential"], abs=2)
    assert "for the warnings" in found.attrs["verdict"][0]


# One location's readings, and where our warnings stand. With every reading polled, the margin rule
# can only warn at the 5s, since it would raise endless false warnings at the 0s.
QUIET = [0] * 10, "          "
BOTH_EARLY = [0, 0, 0, 0, 0, 5, 5, 5, 9, 0], "     !!!! "
OURS_EARLIER = [0, 0, 0, 0, 0, 0, 0, 5, 9, 0], "     !!!! "
OURS_LATER = [0, 0, 0, 0, 0, 5, 5, 5, 9, 0], "       !! "
ONLY_OURS = [0, 0, 0, 0, 0, 0, 0, 0, 9, 0], "     !!!! "
ONLY_THEIRS = [0, 0, 0, 0, 0, 5, 5, 5, 9, 0], "        ! "
THEIRS_FALSE = [0, 0, 5, 0, 0, 0, 0, 0, 0, 0], "          "
BOTH_FALSE = [0, 0, 5, 0, 0, 0, 0, 0, 0, 0], "  !       "


@pytest.mark.parametrize(
    ("days", "worth_it", "words"),
    [
        # F1 hardly differs here, since the false warnings of both drown the missed spells.
        (
            [BOTH_EARLY, ONLY_OURS, BOTH_FALSE, BOTH_FALSE] * 8,
            True,
            "miss fewer spells and come earlier.",
        ),
        ([OURS_EARLIER] * 16, True, "warnings come earlier."),
        ([BOTH_EARLY, THEIRS_FALSE] * 12, True, "warnings are less often false."),
        ([OURS_LATER] * 16, False, "warnings come later."),
        ([BOTH_EARLY, ONLY_THEIRS] * 12, False, "miss more spells and come later."),
        ([OURS_LATER, THEIRS_FALSE] * 12, None, "are less often false, but come later."),
        ([BOTH_EARLY] * 16, None, "could be chance"),
        ([BOTH_EARLY] * 15 + [ONLY_OURS], None, "could be chance"),
    ],
)
def test_the_verdict_goes_by_clear_gains_and_losses(walks, monkeypatch, days, worth_it, words):
    verdict = verdict_on(days, walks, monkeypatch)
    opening = {True: "Worth it", False: "Not worth it", None: "No clear winner"}[worth_it]
    assert verdict.worth_it is worth_it
    assert verdict.headline.startswith(f"{opening} for the warnings")
    assert any(words in sentence for sentence in verdict.findings)


def test_one_night_decides_nothing_however_many_locations_it_reaches(walks, monkeypatch):
    verdict = verdict_on([QUIET] * 15 + [ONLY_OURS], walks, monkeypatch, locations=12)
    assert "warns of 12 of 12" in verdict.headline
    assert "The margin rule warns of 0" in verdict.headline
    assert verdict.worth_it is None


def verdict_on(days, walks, monkeypatch, locations=1):
    days = [QUIET] * (len(days) // 3 + 1) + days
    readings = np.array([reading for day, _ in days for reading in day], float)
    table = walks([1] * locations, steps=len(readings))
    table.values[:] = readings[:, None]
    warned = dict(zip(table.times, "".join(marks for _, marks in days), strict=True))
    monkeypatch.setattr(
        InProcess, "estimates", lambda _, at, quantity: np.full((6, locations), warned[at] == "!")
    )
    scenario = prepare([table], above=5, warn_within=3)
    return decide(study(scenario, by_name(["sequential"]), locations, jobs=1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"above": 7, "warn_chance": 0.1},
        {"above": 7, "below": -7, "warn_chance": 0.6},
        {"below": -7, "warn_chance": 0.4, "on_change": True},
    ],
)
def test_the_replay_holds_a_warning_as_the_service_does(tides, options):
    run = replay(tides.head(160), k=1, warn_within=3, **options)
    chance, stated = options["warn_chance"], run.chance_within[first_scored(160) :]
    ours, theirs = held(stated, chance), run.warning[first_scored(160) :]
    between = (chance / 2 <= stated) & (stated < chance)
    # The replay notes no chance before the scored steps, so it cannot know what was held then.
    known = ~np.logical_and.accumulate(between)
    np.testing.assert_array_equal(ours[known], theirs[known])
    assert set(theirs[between & known]) == {False, True}


@pytest.mark.slow
@pytest.mark.parametrize("nodes", ["sleep", "on_change"])
def test_nodes_that_sleep_are_warned_of_too(tides, nodes):
    figures = evaluate(tides.head(240), k=2, below=-7, warn_within=3, **{nodes: True})
    assert figures["spells_warned"] > 3 * figures["spells_unwarned"]


def test_only_the_quantities_with_a_threshold_get_warnings(two_quantities):
    tables = {name: table.head(40) for name, table in two_quantities.items()}
    found = evaluate(tables, k=2, warn_within=2, quantities={"damp": {"above": 0.2}})["quantities"]
    assert ("spells_warned" in found["temp"], "spells_warned" in found["damp"]) == (False, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"warn_within": 3}, "needs a threshold"),
        ({"warn_within": 0, "above": 1}, "from 1 to 89"),
        ({"warn_within": 3600, "above": 1}, "number of steps"),
        ({"warn_within": 3, "above": 1, "warn_within_seconds": 60}, "only one of them"),
    ],
)
def test_mistakes(walks, options, words):
    with pytest.raises(ReplayError, match=words):
        evaluate(walks(), **options)
