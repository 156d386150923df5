"""Several quantities over HTTP."""

import pytest

from tests.support.api import START, Api, counts, near_twenty, reading


def item(location, time=START, **values):
    return {"location": location, "values": values, "time": time}


@pytest.fixture
def both(api):
    api.report(
        [
            item(n, START + 60 * s, temp=near_twenty(n, s), damp=near_twenty(n, s + 9) / 60)
            for s in range(30)
            for n in "AB"
        ]
    )
    return api


def test_each_route_picks_a_quantity_and_defaults_to_the_first(both, elsewhere, client):
    copy = Api(client)
    copy.request(
        "PUT", "/backup", content=both.request("GET", "/backup").content
    ).raise_for_status()
    for api in elsewhere, copy:
        for query, level in ({}, 20), ({"quantity": "damp"}, 1 / 3):
            found = [
                api.locations(**query)["A"]["value"],
                api.estimates(at=START + 90, **query)["A"]["estimate"],
                api.history(**query)[0]["value"],
                api.get("/series", since=START + 30, every=60, limit=1, **query)["series"][0][
                    "estimate"
                ],
            ]
            assert found == pytest.approx([level] * 4, rel=0.1)
    assert both.request("GET", "/estimates", quantity="wind").status_code == 404


def test_a_plain_value_goes_to_the_quantity_that_the_query_names(both):
    item, key = reading("A", 0.5, START + 3600), {"Idempotency-Key": "once"}
    for quantity in "damp", "temp":
        assert both.report(item, quantity=quantity, headers=key)["accepted"] == 1
    both.request("PUT", "/observations", json=item | {"value": 0.4}, quantity="damp")
    assert [both.locations(quantity=it)["A"]["value"] for it in ("temp", "damp")] == [0.5, 0.4]


def test_a_bad_value_is_shown_and_blocks_no_other(api):
    items = [
        item("A", temp=4.5, damp="wet") | {"value": None},
        item("B", temp="warm"),
        item("C"),
        item("D", temp=None),
    ]
    receipt = api.report([*items, reading("E", 1, START) | {"values": "ignored"}])
    assert counts(receipt) == (3, 0, 0, 2)
    page = api.inspect()
    assert (page["readings"]["rejected"], list(page["settings"]["quantities"])) == (2, ["temp"])
    assert any(it["location"] == "A" and "'damp'" in it["reason"] for it in page["rejections"])
    assert [row["value"] for row in api.locations().values()] == [4.5, None, 1]
    assert api.locations()["D"]["status"] == "silent"


def test_a_name_past_the_limit_costs_only_its_own_value(api):
    api.report(item("A", **{f"q{number}": 1 for number in range(31)}))
    receipt = api.report([7, item("A", START + 1, q0=2, last=2, over=2), item("B", over=2)])
    assert (receipt["accepted"], [each["index"] for each in receipt["rejected"]]) == (1, [0, 2])
    assert api.locations(quantity="last")["A"]["value"] == api.locations()["A"]["value"] == 2
    assert sum("limit of 32" in each["reason"] for each in api.inspect()["rejections"]) == 2


def test_settings_are_merged_by_name_and_survive_being_sent_back(both):
    both.configure(quantities={"damp": {"unit": "m³/m³"}}, below=0)
    settings = both.configure(quantities={"damp": {"weight": 0, "rename": "soil"}})["settings"]
    temp, soil = settings["quantities"].values()
    assert (temp["below"], soil["unit"], soil["weight"]) == (0, "m³/m³", 0)
    assert both.configure(**settings)["settings"] == settings
    assert len(both.history(quantity="soil")) == 60
    for wrong in {"soil": {"colour": "red"}}, {"soil": {"rename": "temp"}}, {"": {}}:
        assert (
            both.client.put(f"/networks/{both.name}", json={"quantities": wrong}).status_code == 422
        )


def test_a_quantity_is_deleted_with_its_history_and_the_first_goes_last(both):
    names = ["temp", "damp", "damp", "temp"]
    statuses = [both.request("DELETE", "/quantities", quantity=it).status_code for it in names]
    assert statuses == [409, 200, 404, 200]
    assert (both.history(), both.inspect()["history_since"]) == ([], None)


def test_chances_come_only_with_a_threshold(both):
    at = START + 30 * 60
    assert "chance_above" not in both.estimates(at=at)["A"]
    assert both.estimates(at=at, below=30)["A"]["chance_below"] > 0.99
    both.put([{"location": "B", "above": {"damp": 0}}])
    rows = both.estimates(at=at, quantity="damp")
    assert (rows["A"]["chance_above"], round(rows["B"]["chance_above"])) == (None, 1)
    wrong = both.request("PUT", "/locations", json=[{"location": "B", "above": {"wind": 1}}])
    assert wrong.status_code == 422


def test_a_kind_is_set_on_a_quantity_or_on_the_network_for_the_first(both, elsewhere):
    assert both.inspect()["kinds"] == {"temp": "level", "damp": "level"}
    both.configure(kind="angle", quantities={"damp": {"kind": "total"}})
    page = elsewhere.inspect()
    assert page["kinds"] == {"temp": "angle", "damp": "total"}
    assert page["settings"]["kind"] == page["settings"]["quantities"]["temp"]["kind"] == "angle"
    assert both.configure(kind=None)["kinds"] == {"temp": "level", "damp": "total"}


def test_a_recognised_kind_is_shown_and_sets_nothing(api):
    api.report(
        [
            reading(name, round(40 * (near_twenty(name, step) - 20)) % 360, START + 60 * step)
            for step in range(200)
            for name in "ABC"
        ]
    )
    page = api.inspect()
    assert (page["kinds"], page["settings"]["kind"]) == ({"value": "angle"}, None)


def test_an_unknown_kind_is_refused_with_the_known_ones(api):
    reply = api.client.put(f"/networks/{api.name}", json={"kind": "bearing"})
    assert reply.status_code == 422
    assert all(kind in reply.json()["detail"] for kind in ("level", "angle", "total"))
