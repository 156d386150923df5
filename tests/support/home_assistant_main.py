"""Home Assistant's core with only its MQTT integration. It runs on Home Assistant's own Python.

    python home_assistant_main.py FOLDER BROKER_PORT

It writes a line of JSON to FOLDER/events.jsonl for each change of a state, which is what its
recorder would store, for each event named `test`, and for each notification to `my_phone`.
SIGUSR1 moves its timers on by a minute.
"""

import asyncio
import json
import logging
import signal
import sys
from pathlib import Path
from types import MappingProxyType

from homeassistant import bootstrap, config, config_entries, core, loader
from homeassistant.setup import async_setup_component


def keep_to_loopback(event, arguments):
    is_addressed = event in ("socket.connect", "socket.sendto")
    if is_addressed and type(arguments[1]) is tuple and arguments[1][0] != "127.0.0.1":
        raise PermissionError(f"{event} to {arguments[1]} would leave the test")


async def main(folder, port):
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    configuration = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, configuration)
    assert await bootstrap.async_load_base_functionality(hass)
    # MQTT needs these only for its settings page, and the web server would open a port.
    for unused in ("http", "file_upload", "websocket_api"):
        hass.config.components.add(unused)

    def write(**line):
        with (folder / "events.jsonl").open("a") as events:
            events.write(json.dumps(line, default=str) + "\n")

    @core.callback
    def on_change(event):
        new = event.data["new_state"]
        write(
            entity=event.data["entity_id"],
            state=new and new.state,
            attributes=dict(new.attributes) if new else {},
        )

    hass.bus.async_listen("state_changed", on_change)
    hass.bus.async_listen("test", core.callback(lambda event: write(event=dict(event.data))))
    hass.services.async_register(
        "notify", "mobile_app_my_phone", core.callback(lambda call: write(phone=dict(call.data)))
    )

    def skip_a_minute():
        time = hass.loop.time
        hass.loop.time = lambda: time() + 60

    hass.loop.add_signal_handler(signal.SIGUSR1, skip_a_minute)

    for domain in configuration.keys() - {"homeassistant"}:
        assert await async_setup_component(hass, domain, configuration)
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
        options={},
        source="user",
        version=2,
        minor_version=1,
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    assert entry.state is config_entries.ConfigEntryState.LOADED
    await hass.async_start()
    print("started", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    sys.addaudithook(keep_to_loopback)
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
