import pytest

from service.mqtt.topics import Subscriptions, output


@pytest.mark.parametrize(
    ("filter_", "level", "topic", "parts"),
    [
        ("orchard/+/up", None, "orchard/plot 7/up", ("plot 7", "up")),
        ("zigbee2mqtt/#", None, "zigbee2mqtt/cellar", ("cellar", "")),
        ("+/+/temp", 2, "north/dock/temp", ("dock", "temp")),
        ("cellar/temp", None, "cellar/temp", ("cellar/temp", "")),
        ("orchard/#", None, "orchard", (None, "")),
        ("orchard/+/up", None, "other/a/up", None),
        ("#", None, "raptor/n/estimate/a", None),
        ("#", None, "homeassistant/sensor/raptor/0a/config", None),
    ],
)
def test_a_topic_names_its_location(filter_, level, topic, parts):
    assert Subscriptions([filter_], level).parts(topic) == parts


@pytest.mark.parametrize(
    ("rest", "location"),
    [
        ("hall", "hall"),
        ("barn/loft/east", "barn/loft/east"),
        ("barn/settings", "barn/settings"),
        ("barn/loft/availability", None),
        ("barn/loft/set", None),
        ("hall/get/temperature", None),
        ("bridge/devices", None),
    ],
)
def test_a_zigbee2mqtt_name_may_have_several_levels(rest, location):
    parts = Subscriptions(["zigbee2mqtt/#"], 2, to_end=True).parts(f"zigbee2mqtt/{rest}")
    assert parts == (location and (location, ""))


@pytest.mark.parametrize(
    "name", ["a/b", "#", "+", "../x", "a\0b\n", "\uffff", "100%", "%2F", "Küche"]
)
def test_a_name_stays_one_level_and_comes_back_the_same(name):
    *before, level = output("n/1", "poll", name).split("/")
    assert before == ["raptor", "n%2F1", "poll"]
    assert level.isprintable()
    assert not set(level) & set("+#")
    assert Subscriptions(["o/+"]).parts(f"o/{level}") == (name, "")


@pytest.mark.parametrize("filters", [["a/b+"], ["a/#/b"], [""], ["a/+/up", "a/#"], ["+/b", "a/+"]])
def test_filters_that_cannot_work_are_refused(filters):
    with pytest.raises(ValueError, match=r"not a topic filter|overlap"):
        Subscriptions(filters)
