"""A real Home Assistant beside a test's broker."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.processes import Process, wait_until


def its_python():
    return os.environ.get("HOME_ASSISTANT_PYTHON") or pytest.skip(
        "HOME_ASSISTANT_PYTHON does not name a Python that has Home Assistant"
    )


class HomeAssistant(Process):
    """Keywords are sections of configuration.yaml, such as `automation=[...]`. Text is YAML.

    An automation shows that it ran with the action `{"event": "test", "event_data": {...}}`.
    """

    def __init__(self, folder, broker, **configuration):
        python = its_python()
        folder = folder / "home-assistant"
        folder.mkdir()
        for section, content in configuration.items():
            text = content if isinstance(content, str) else json.dumps(content)
            (folder / f"{section}.yaml").write_text(text)
        includes = "".join(f"{section}: !include {section}.yaml\n" for section in configuration)
        (folder / "configuration.yaml").write_text(includes or "{}")
        self._events = folder / "events.jsonl"
        main = Path(__file__).with_name("home_assistant_main.py")
        command = [python, "-I", main, folder, broker.port]
        super().__init__(command, folder / "log")

    def is_ready(self):
        return "started" in self.output.splitlines()

    @property
    def changes(self):
        """Each `entity`, `state` and `attributes` that its database would hold, oldest first."""
        return [line for line in self._lines() if "entity" in line]

    @property
    def fired(self):
        """The data of each `test` event."""
        return [line["event"] for line in self._lines() if "event" in line]

    @property
    def notifications(self):
        """The `title` and `message` of each call of `notify.mobile_app_my_phone`."""
        return [line["phone"] for line in self._lines() if "phone" in line]

    @property
    def complaints(self):
        return re.findall(r"^(?:WARNING|ERROR):.*", self.output, re.M)

    def entity(self, entity_id):
        """Its last change. Before the first, and once it is removed, its state is None."""
        own = (each for each in reversed(self.changes) if each["entity"] == entity_id)
        return next(own, {"state": None, "attributes": {}})

    def wait_for(self, entity_id, state):
        """`state` is the text that Home Assistant shows, or a test of that text as a number."""

        def is_shown():
            shown = self.entity(entity_id)["state"]
            return state(float(shown)) if callable(state) else shown == state

        wait_until(is_shown, ignoring=(TypeError, ValueError))
        return self.entity(entity_id)

    def skip_a_minute(self):
        self.popen.send_signal(signal.SIGUSR1)

    def _lines(self):
        text = self._events.read_text() if self._events.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]
