import gzip
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from replay.comparing.paper import POLICIES, SCALES, evar_capture
from replay.datasets import DATASETS, load
from replay.evaluation import replay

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


def test_a_policy_of_your_own_joins_the_figure(cli, as_csv, walks, tmp_path):
    (tmp_path / "in_turn.py").write_text(
        "from scheduler import Policy\n"
        "class Stalest(Policy):\n"
        "    def scores(self, turn): return turn.idle\n"
    )
    words = ("--k", 2, "--policy", "in_turn:Stalest", "--json")
    results = cli("paper", as_csv(walks(steps=30)), *words).json["results"]
    mine, round_robin = (
        [row["evar_capture"] for row in results if row["policy"] == policy]
        for policy in ("in_turn:Stalest", "sequential")
    )
    assert len(mine) == len(SCALES)
    assert mine == pytest.approx(round_robin)


def test_polling_everything_captures_everything(cli, as_csv, walks):
    results = cli("paper", as_csv(walks(steps=20)), "--k", 6, "--json").json["results"]
    assert [row["evar_capture"] for row in results] == pytest.approx([1] * 20)


@pytest.fixture
def published(monkeypatch, tmp_path):
    """Each dataset's address is on a local server, which serves the folder given back."""
    folder = tmp_path / "publisher"
    folder.mkdir()
    monkeypatch.setenv("RAPTOR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, dataset in DATASETS.items():
            url = dataset.url and f"http://127.0.0.1:{server.server_port}/{dataset.file_name}"
            monkeypatch.setitem(DATASETS, name, replace(dataset, url=url, sha256=None))
        yield folder
        server.shutdown()


@pytest.mark.slow
def test_figure_one_is_drawn_from_the_downloads_and_names_what_is_missing(
    cli, published, shared_data, tmp_path
):
    shutil.copy(shared_data / "raw/ireland/wind.data", published)
    rng = np.random.default_rng(0)
    motes = (
        f"2004-02-28 01:{minute:02}:{second}.5 1 {mote} {rng.normal(20):.3f} 37.1 45.0 2.7\n"
        for minute, second, mote in product(range(20), (10, 40), range(1, 13))
    )
    (published / "data.txt.gz").write_bytes(gzip.compress("".join(motes).encode()))
    axes = {"time": pd.date_range("1949", periods=40), "lat": [47.0, 47.5], "lon": [236.0, 237.0]}
    rain = xr.DataArray(rng.exponential(size=(40, 2, 2)), axes, name="data")
    rain.to_netcdf(published / DATASETS["washington-rain"].file_name)

    finished = cli("paper", "--steps", 40, "--report", "figure.html", "--json")
    drawn = {(row["dataset"], row["k"]) for row in finished.json["results"]}
    assert drawn == {("intel-lab", 6), ("ireland-wind", 2), ("washington-rain", 2)}
    assert "Copernicus account" in finished.json["left_out"]["era"]
    assert "Leaving out era" in finished.err
    page = (tmp_path / "figure.html").read_text()
    assert page.count("EVAR capture, d = 1e-05") == 3
    assert "left out: era" in page


@pytest.mark.parametrize(("words", "said"), [([], "paper simulated"), (["era"], "--from")])
def test_having_no_data_is_an_error(cli, published, words, said):
    finished = cli("paper", *words)
    assert finished.code == 1
    assert said in finished.err
