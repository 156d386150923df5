from dataclasses import replace

import pytest

from replay.datasets import DATASETS


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    """An empty cache, and no publisher's address left to contact."""
    monkeypatch.setenv("RAPTOR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, dataset in DATASETS.items():
        monkeypatch.setitem(DATASETS, name, replace(dataset, url=None))
    return tmp_path / "cache"
