import pytest

from replay import datasets
from replay.datasets import load
from replay.evaluation import replay
from replay.paper import POLICIES, SCALES, evar_capture
from replay.tables import DataError

# From an independent implementation, on the first 3,000 steps, at d = 1e-5, 1e-3 and 1e-1.
REFERENCE = [
    ("ireland_wind", 2, "paper-raptor", (0.947, 0.975, 0.995)),
    ("ireland_wind", 2, "sequential", (0.315, 0.642, 0.747)),
    ("era5_uk_t2m", 6, "paper-raptor", (0.891, 0.897, 0.962)),
    ("era5_uk_t2m", 6, "sequential", (0.276, 0.317, 0.752)),
    ("intel_lab_temperature_preprocessed", 6, "paper-raptor", (0.980, 0.985, 0.995)),
    ("intel_lab_temperature_preprocessed", 6, "paper-pig", (0.931, 0.946, 0.983)),
    ("intel_lab_temperature_preprocessed", 6, "sequential", (0.537, 0.673, 0.917)),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "k", "policy", "expected"), REFERENCE)
def test_evar_capture_matches_the_reference(shared_data, name, k, policy, expected):
    table = load(shared_data / f"{name}.csv").head(3000)
    for d, reference in zip((1e-5, 1e-3, 1e-1), expected, strict=True):
        run = replay(table, policy, k, estimates=False, risk=d)
        assert evar_capture(table, run.polled, k, [d]) == pytest.approx([reference], abs=0.02)


def test_json_has_a_row_for_each_policy_and_scale(cli, as_csv, walks):
    results = cli("paper", as_csv(walks(steps=60, missing=0.1)), "--k", 2, "--json").json["results"]
    assert [(row["policy"], row["d"]) for row in results] == [
        (policy, d) for policy in POLICIES for d in SCALES
    ]
    assert all(row["dataset"] == "readings" and 0 < row["evar_capture"] < 1 for row in results)


def test_polling_everything_captures_everything(cli, as_csv, walks):
    results = cli("paper", as_csv(walks(steps=20)), "--k", 6, "--json").json["results"]
    assert [row["evar_capture"] for row in results] == pytest.approx([1] * 20)


@pytest.fixture
def at_hand(monkeypatch, walks):
    """The names that load; no test asks a publisher."""
    names = set()

    def load_or_refuse(name, *_):
        if name not in names:
            raise DataError("fetch it yourself")
        return {"value": walks(steps=20)}

    monkeypatch.setattr(datasets, "load_quantities", load_or_refuse)
    return names


def test_the_default_datasets_go_on_without_a_missing_one_and_say_so(cli, at_hand, tmp_path):
    at_hand.update({"intel-lab", "ireland-wind", "washington-rain"})
    finished = cli("paper", "--report", "figure.html")
    assert finished.out.count("EVAR capture, d = 1e-05") == 3
    assert "Leaving out era: fetch it yourself" in finished.err
    assert "left out: era" in (tmp_path / "figure.html").read_text()


@pytest.mark.parametrize(("words", "said"), [([], "paper simulated"), (["era"], "fetch it")])
def test_having_no_data_is_an_error(cli, at_hand, words, said):
    finished = cli("paper", *words)
    assert finished.code == 1
    assert said in finished.err
