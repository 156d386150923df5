"""Watching nodes, devices with a fixed rule, and lost messages."""

from dataclasses import replace

import numpy as np
import pytest

from replay.comparing.deadband import matching_widths
from replay.errors import ReplayError
from replay.evaluation import FixedRule, compare, evaluate, replay
from replay.networks.in_process import InProcess
from replay.networks.transport import WakeUp
from replay.playing.scenario import prepare
from replay.scoring import last_values

NAN = np.nan


@pytest.fixture
def one_node(walks):
    def make(*readings, **fields):
        table = walks([1], steps=len(readings))
        return replace(table, values=np.array(readings, float)[:, None], **fields)

    return make


@pytest.fixture
def told(monkeypatch):
    """Makes every wake-up four steps long, with these bands."""

    def tell(**bands):
        monkeypatch.setattr(InProcess, "wake", lambda _, name, at: WakeUp(at + 240, bands))

    return tell


@pytest.fixture
def jumps(walks):
    """Locations that rest, and now and then jump. No schedule can know when."""
    rng = np.random.default_rng(3)
    moves = rng.normal(0, 5, (240, 9)) * (rng.random((240, 9)) < 0.04)
    values = (moves + rng.normal(0, 0.05, moves.shape)).cumsum(axis=0).round(3)
    return replace(walks([1] * 9, steps=240), values=values)


def steps_sent(data, **options):
    return np.flatnonzero(replay(data, estimates=False, **options).sent).tolist()


def test_a_node_reports_outside_its_band_and_at_its_wake_up_even_with_a_blank(one_node, told):
    told(value=(0, 2))
    table = one_node(1, 2, 2.1, 0, NAN, 1, NAN, 1, -0.1, 1)
    assert steps_sent(table, on_change=True) == [0, 2, 6, 8]


def test_an_angles_band_runs_clockwise(one_node, told):
    told(value=(350, 10))
    assert steps_sent(one_node(0, 355, 10, 11, 360, 180, kind="angle"), on_change=True) == [0, 3, 5]


def test_any_quantity_that_has_a_band_sets_off_a_report(one_node, told):
    told(damp=(0, 2))
    temp, damp = one_node(1, 9, 1, 1, quantity="temp"), one_node(1, 1, 9, 1, quantity="damp")
    assert steps_sent({"temp": temp, "damp": damp}, on_change=True) == [0, 2]


def test_a_watching_node_reports_every_crossing_in_its_own_step(walks):
    table = walks([1] * 6)
    sent = replay(table, k=1, on_change=True, below=19, estimates=False).sent
    crossings = (table.values[1:] < 19) & (table.values[:-1] >= 19)
    known_safe = last_values(table.values, sent)[:-1] >= 19
    assert (crossings & known_safe).sum() > 5
    assert sent[1:][crossings & known_safe].all()


def test_a_fixed_rule_sends_on_a_change_from_its_last_report_or_at_its_heartbeat(one_node):
    table = one_node(0.2, 0.25, 0.3, 0.3, NAN, NAN, 0.35, 0.4, 0.4)
    assert steps_sent(table, fixed_rule=FixedRule(0.1, 180)) == [0, 2, 5, 7]
    angle = one_node(355, 4, 5, 5, kind="angle")
    assert steps_sent(angle, fixed_rule=FixedRule(10, 180)) == [0, 2]


def test_each_location_may_have_its_own_deadband(walks):
    sent = FixedRule([0.0, np.inf], 600).reports([walks([1, 1], steps=40)])
    assert sent.sum(axis=0).tolist() == [40, 4]


def test_a_node_repeats_until_its_report_and_the_reply_both_arrive(walks):
    table = walks(steps=200)
    run = replay(table, k=1, on_change=True, loss=0.2, estimates=False)
    reports, replies = prepare([table], loss=0.2).losses()
    assert [reports.mean(), replies.mean()] == pytest.approx([0.2, 0.2], abs=0.03)
    np.testing.assert_array_equal(run.polled, run.sent & ~reports)
    assert run.sent[1:][(run.sent & (reports | replies))[:-1]].all()


@pytest.mark.parametrize("nodes", [{}, {"on_change": True}, {"fixed_rule": FixedRule(1, 600)}])
def test_the_network_sees_only_the_reports_that_arrive(walks, nodes):
    table = walks()
    run = replay(table, k=2, loss=0.3, **nodes)
    arrived, lost = (mask[30:] for mask in (run.polled, run.sent & ~run.polled))
    exact = run.estimates.estimate[30:] == table.values[30:]
    assert (exact[arrived].mean(), exact[lost].mean()) == pytest.approx((1, 0), abs=0.1)


def test_a_lost_poll_counts_as_made_and_as_unanswered(walks):
    figures = evaluate(walks(steps=400), "sequential", k=3, loss=0.2, estimates=False)
    assert figures["polls_per_step"] == pytest.approx(3, abs=0.1)
    assert figures["unanswered_share"] == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("rate", [0.5, 1, 3])
def test_the_rivals_width_sends_the_messages_asked_for(walks, rate, history):
    table = walks(steps=400, missing=0.05)
    rule = FixedRule(matching_widths(prepare([table], history=history), 1440, rate), 1440)
    figures = evaluate(table, fixed_rule=rule, history=history, estimates=False)
    assert figures["polls_per_step"] == pytest.approx(rate, rel=0.02)


@pytest.mark.slow
def test_the_rival_is_shown_as_it_would_be_replayed(cli, as_csv, jumps):
    words = "run", as_csv(jumps), "--on-change", "--in-process", "--policy", "evar-raptor", "--k", 1
    found = cli(*words, "--json").json
    rival, (ours,) = found["deadband"], found["results"]
    assert rival["polls_per_step"] == pytest.approx(ours["polls_per_step"], rel=0.03)
    assert rival["heartbeat_seconds"] == 4 * 9 * 60
    assert found["round_robin"]["polls_per_step"] == 1

    rule = {"deadband": rival["width"], "heartbeat_seconds": rival["heartbeat_seconds"]}
    again = evaluate(jumps, "sequential", 1, fixed_rule=FixedRule(**rule), **rule)
    for figure in ("rmse", "estimate_rmse", "polls_per_step"):
        assert rival[figure] == pytest.approx(again[figure])
    advice = f"a change of {rival['width']:g}, and at least every 36 steps (36min)"
    assert advice in " ".join(found["verdict"])
    assert "fixed width" in cli(*words).out


@pytest.mark.parametrize("policy", ["evar-field", "random", "paper-raptor"])
def test_watching_nodes_do_the_same_under_every_policy(walks, policy):
    options = {"k": 2, "on_change": True, "loss": 0.1, "below": 19, "estimates": False}
    sent = [replay(walks(missing=0.1), it, **options).sent for it in (policy, "evar-raptor")]
    np.testing.assert_array_equal(*sent)


@pytest.mark.slow
def test_so_they_are_played_and_printed_once_but_listed_for_each(cli, as_csv, walks, monkeypatch):
    played, start = [], InProcess.__init__

    def noting(network, locations, settings):
        played.append(settings["policy"])
        start(network, locations, settings)

    monkeypatch.setattr(InProcess, "__init__", noting)
    names = ["random", "evar-field", "evar-raptor"]
    words = "run", as_csv(walks()), "--on-change", "--in-process", "--jobs", 1, "--below", 19
    words += tuple(word for name in names for word in ("--policy", name))
    printed = cli(*words).out
    assert [name for name in played if name != "sequential"] == ["evar-field"]
    assert printed.count("evar-raptor") == printed.count("random") == 1

    found = cli(*words, "--json", "--trace", "trace.csv").json
    assert [each.pop("policy") for each in found["results"]] == names
    assert found["results"][0] == found["results"][1] == found["results"][2]
    assert list(found["decision"]["alarms"]["policies"]) == [*names, "sequential"]
    errors = compare(walks(), names, on_change=True, below=19, jobs=1).loc["rmse", "value"]
    assert errors[names].tolist() == pytest.approx([found["results"][0]["rmse"]] * 3)


@pytest.mark.slow
def test_each_quantity_with_weight_gets_a_width_of_its_own_size(two_quantities, cli, long_csv):
    words = "run", long_csv, "--on-change", "--in-process", "--policy", "evar-raptor", "--json"
    words += "--value-column", "temp", "--value-column", "damp"
    temp, damp = (each["width"] for each in cli(*words).json["deadband"]["quantities"].values())
    assert 20 < temp / damp < 500
    unweighted = cli(*words, "--set", 'quantities={"damp": {"weight": 0}}').json
    assert unweighted["deadband"]["quantities"]["damp"]["width"] is None


@pytest.mark.slow
def test_an_ordinary_verdict_suggests_reporting_on_change_only_where_it_pays(jumps):
    def suggests(table):
        return "`on_change=True`" in " ".join(compare(table, ["sequential"], 1).attrs["verdict"])

    rng = np.random.default_rng(0)
    together = rng.normal(20, 5, (240, 1)) + rng.random((240, 9))
    assert suggests(jumps)
    assert not suggests(replace(jumps, values=together))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"on_change": True, "plan": 3}, "`on_change` or `plan`"),
        ({"on_change": True, "sparse": True}, "sparse"),
        ({"on_change": True, "fixed_rule": FixedRule(1, 60)}, "fixed rule"),
        ({"loss": 1}, "`loss` is a share"),
        ({"loss": NAN}, "`loss` is a share"),
    ],
)
def test_mistakes(walks, options, words):
    with pytest.raises(ReplayError, match=words):
        evaluate(walks(), **options)
