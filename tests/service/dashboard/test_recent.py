from scheduler import Network
from service.dashboard import recent


def test_past_its_limit_it_keeps_the_newest_and_says_where_they_start(monkeypatch):
    monkeypatch.setattr(recent, "MOST_ROWS", 20)
    network = Network()
    network.observe_many(["dock"] * 50, [20.0] * 50, range(50))
    (rows,), since = recent.recent(network.snapshot(50), [0], 0, 100)
    assert rows.time.tolist() == list(range(30, 50))
    assert since == 30
