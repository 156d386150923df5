"""Turns one schedule into LoRaWAN downlinks that say "measure now". Run it once each step.

    python downlinks.py things-stack SERVER/api/v3/as/applications/APP/webhooks/HOOK --payload 01
    python downlinks.py chirpstack SERVER --payload 01

The devices' answers come back through the webhook. The network server's key goes in
LORAWAN_API_KEY, and the service's in RAPTOR_API_KEY. It needs gateway.py beside it.
"""

import base64
import os
import sys
from urllib.parse import quote

from gateway import Failed, Service, common_options, request

# Both replace the device's queue. A sleeping device would otherwise collect a request each step,
# and spend its battery answering them all.

Calls = list[tuple[str, str, object]]
"""Each is a method, a path and a body."""


def things_stack(device: str, port: int, payload: str) -> Calls:
    downlink = {"f_port": port, "frm_payload": payload, "priority": "NORMAL"}
    return [("POST", f"/devices/{device}/down/replace", {"downlinks": [downlink]})]


def chirpstack(device: str, port: int, payload: str) -> Calls:
    # Cleared by its own call, since ChirpStack before 4.15 ignores `flushQueue`.
    queue = f"/api/devices/{device}/queue"
    item = {"fPort": port, "data": payload}
    return [("DELETE", queue, None), ("POST", queue, {"queueItem": item})]


SERVERS = {"things-stack": things_stack, "chirpstack": chirpstack}


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("server", choices=SERVERS)
    parser.add_argument("server_url", help="the webhook's API address, or ChirpStack's REST API")
    parser.add_argument("--payload", type=bytes.fromhex, required=True, help="the command, in hex")
    parser.add_argument("--port", type=int, default=1, help="the LoRaWAN FPort; default: 1")
    options = parser.parse_args()
    if not (key := os.environ.get("LORAWAN_API_KEY")):
        parser.error("set LORAWAN_API_KEY to a key that may queue downlinks")

    service = Service(options.url, options.network, os.environ.get("RAPTOR_API_KEY"))
    try:
        picks = service.call("GET", "/schedule", "locations", gateway=options.name, k=options.k)
    except Failed as failure:
        sys.exit(f"no schedule: {failure}")
    payload = base64.b64encode(options.payload).decode()
    failures = []
    for device in (pick["location"] for pick in picks):
        calls = SERVERS[options.server](quote(device, safe=""), options.port, payload)
        try:
            for method, path, body in calls:
                request(method, options.server_url.rstrip("/") + path, key, body)
            print(f"queued for {device}")
        except Failed as failure:
            failures.append(f"not queued for {device}: {failure}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
