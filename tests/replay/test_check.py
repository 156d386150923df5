"""`raptor-replay check`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from replay.check import check


@pytest.fixture
def sound(walks):
    """Six locations under the same weather."""
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.5, (400, 1)).cumsum(axis=0) + rng.normal(20, 0.2, (400, 6))
    return replace(walks(steps=400, names=["=a", "<b>", *"cdef"]), values=values.round(2))


@pytest.fixture
def faulty(sound):
    values = sound.values.copy()
    values[240:, 1] += 3
    values[300:305, 1] = np.nan
    values[100:130, 2] = values[100, 2]
    values[50, 3] = 500
    return replace(sound, values=values.round(2))


def test_a_sound_record_has_no_faults(cli, as_csv, sound):
    assert cli("check", as_csv(sound), "--json").json == {"shifts": [], "stuck": [], "suspect": []}
    assert "Found no shift, no stuck run and no suspect reading" in cli("check", as_csv(sound)).out


def test_each_fault_is_named_with_its_time_and_size(cli, as_csv, faulty):
    def stamp(step):
        return f"{pd.Timestamp(faulty.times[step], unit='s').isoformat()}Z"

    found = cli("check", as_csv(faulty), "--json").json
    step = {"kind": "step", "since": stamp(240), "size": pytest.approx(3, abs=0.15)}
    run = {"since": stamp(100), "until": stamp(129), "value": faulty.values[100, 2], "readings": 29}
    assert found == {
        "shifts": [{"location": "<b>", "quantity": "value", **step}],
        "stuck": [{"location": "c", "quantity": "value", **run}],
        "suspect": [{"location": "d", "quantity": "value", "time": stamp(50), "value": 500}],
    }
    text = cli("check", as_csv(faulty)).out
    assert "Found 1 shift, 1 stuck run and 1 suspect reading" in text
    assert "looks the same as a faulty sensor" in text


def test_a_slow_place_that_is_read_coarsely_is_not_stuck_unless_it_jumps_or_stays(sound):
    values = sound.values.copy()
    values[:, 0] = 20 + 0.01 * (np.arange(400) // 25)
    assert [(it.value, it.readings) for it in check(replace(sound, values=values)).stuck] == [
        (20, 24),
        (20.15, 24),
    ]
    values[200:, 0] += 0.05
    assert 20.07 in [it.value for it in check(replace(sound, values=values)).stuck]


def test_out_changes_and_marks_only_the_shifted_readings(cli, as_csv, sound, faulty):
    assert cli("check", as_csv(faulty), "--out", "out.csv").code == 0
    out = pd.read_csv("out.csv", index_col="time")
    assert list(out.columns[:4]) == ["'=a", "'=a corrected", "<b>", "<b> corrected"]
    values, marks = out.iloc[:, ::2].to_numpy(), out.iloc[:, 1::2].to_numpy()
    shifted = np.zeros_like(marks)
    shifted[240:, 1] = ~np.isnan(faulty.values[240:, 1])
    np.testing.assert_array_equal(marks, shifted)
    np.testing.assert_array_equal(values[~marks], faulty.values[~marks])
    np.testing.assert_allclose(values[marks], sound.values[marks], atol=0.15)
    assert cli("check", "out.csv", "--out", "out.csv").code == 1


def test_a_drift_is_sized_at_its_locations_last_reading(sound):
    sound.values[160:, 0] -= np.linspace(0, 6, 240)
    sound.values[361:, 0] = np.nan
    (shift,) = check(sound).shifts
    assert (shift.kind, shift.size) == ("drift", pytest.approx(-5, abs=0.3))


def test_each_quantity_is_checked_and_corrected_on_its_own(sound, faulty):
    faults = check({"a": replace(sound, quantity="temp"), "b": replace(faulty, quantity="head")})
    assert {each.quantity for each in (*faults.shifts, *faults.stuck, *faults.suspect)} == {"head"}
    changed = faults.corrected().filter(like="corrected").any()
    assert list(changed.index[changed]) == ["<b> head corrected"]


def test_a_file_with_no_times_gets_step_numbers(cli, faulty):
    pd.DataFrame(faulty.values, columns=list("abcdef")).to_csv("in.csv", index=False)
    found = cli("check", "in.csv", "--date-format", "steps", "--json").json
    assert (found["shifts"][0]["since"], found["suspect"][0]["time"]) == (240, 50)


@pytest.mark.slow
def test_the_report_draws_each_shift_and_keeps_names_as_text(cli, as_csv, faulty, tmp_path):
    assert cli("check", as_csv(faulty), "--report", "check.html").code == 0
    page = (tmp_path / "check.html").read_text()
    assert page.count("<picture>") == 1
    assert "<h3>&lt;b&gt;</h3>" in page
    assert "looks the same as a faulty sensor" in page
