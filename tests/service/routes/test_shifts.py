from datetime import datetime

import pytest

from tests.support.shifted import SIZE, STEPPED_AT, with_a_shift


def test_a_shift_is_listed_alike_by_every_replica_and_changes_no_status(api, elsewhere):
    with_a_shift(api)
    (shift,) = api.get("/shifts")["shifts"]
    assert elsewhere.get("/shifts")["shifts"] == [shift]
    since = datetime.fromisoformat(shift.pop("since")).timestamp()
    assert since == pytest.approx(STEPPED_AT, abs=300)
    size = pytest.approx(SIZE, rel=0.1)
    assert shift == {"location": "well-3", "quantity": "head", "kind": "step", "size": size}
    assert api.locations(quantity="head", at=STEPPED_AT + 79 * 60)["well-3"]["status"] == "ok"


def test_shifts_are_chosen_by_quantity_and_location(api):
    assert api.request("GET", "/shifts").status_code == 404
    with_a_shift(api)
    queries = {"quantity": "head"}, {"quantity": "temp"}, {"location": "well-3"}
    assert [len(api.get("/shifts", **it)["shifts"]) for it in queries] == [1, 0, 1]
    assert api.get("/shifts", location="well-2") == {"shifts": []}
    assert api.request("GET", "/shifts", quantity="wind").status_code == 404


def test_servicing_a_sensor_clears_its_shift_at_once(api):
    with_a_shift(api)
    for serviced_at, listed in (None, 1), (STEPPED_AT + 3600, 0), (STEPPED_AT - 3600, 1):
        api.put([{"location": "well-3", "serviced_at": serviced_at}])
        assert len(api.get("/shifts")["shifts"]) == listed


@pytest.mark.parametrize("given", [1700000000, 1.7e9, "1700000000", "2023-11-14T23:13:20+01:00"])
def test_serviced_at_takes_any_form_of_time_and_shows_one(api, given):
    api.put([{"location": "well", "serviced_at": given}])
    assert api.locations()["well"]["serviced_at"] == "2023-11-14T22:13:20Z"


@pytest.mark.parametrize("given", [1.7e12, "2023-11-14T23:13:20", True, 1e300, [1]])
def test_an_unusable_serviced_at_is_refused(api, given):
    reply = api.request("PUT", "/locations", json=[{"location": "well", "serviced_at": given}])
    assert reply.status_code == 422
    assert "serviced_at" in reply.json()["detail"]
