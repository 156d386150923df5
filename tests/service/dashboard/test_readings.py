import numpy as np

from scheduler import Engine
from service.dashboard.readings import thinned


def test_each_location_keeps_its_extremes_of_each_stretch_and_its_newest():
    values = np.random.default_rng(0).normal(size=(2, 10_000))
    network = Engine(["dock", "unread", "roof"])
    for name, own in zip(["dock", "roof"], values.tolist(), strict=True):
        network.observe_many([name] * len(own), own, range(len(own)))
    assert len(network.records()[0].blocks) > 1
    found = thinned(network.snapshot(10_000), 0, 10_000, stretches=4)
    assert len(found["unread"]) == 0
    for name, own in zip(["dock", "roof"], values.reshape(2, 4, -1), strict=True):
        extremes = np.array([own.argmin(axis=1), own.argmax(axis=1)]) + 2500 * np.arange(4)
        assert found[name].time.tolist() == sorted([*extremes.ravel(), 9_999])
