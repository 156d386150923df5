"""The raptor-mqtt command: its options, and the checks made before the bridge starts."""

import argparse
import hashlib
import logging
import os
import ssl
import sys
from importlib.metadata import version
from urllib.parse import unquote, urlsplit

from service.client import Client, ServiceError
from service.mqtt import topics
from service.mqtt.bridge import run_bridge
from service.mqtt.connection import Session
from service.mqtt.inbox import send

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "mqtts": 8883}


def main() -> None:
    """Runs until it is interrupted or terminated."""
    parser = _parser()
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("service").setLevel(logging.INFO)
    try:
        subscriptions = topics.Subscriptions(options.topic, *options.location_level)
        session = _session(options, subscriptions.filters)
        service = _service(options)
        if options.home_assistant and not options.estimates:
            raise ValueError("--home-assistant shows estimates; leave out --no-estimates")
    except ValueError as error:
        parser.error(str(error))
    try:
        send(service, [])  # checks the address and the key, and stores nothing
    except ServiceError as failure:
        if 300 <= (failure.status or 0) < 500:
            sys.exit(f"raptor-mqtt: {failure}; check RAPTOR_API_KEY, --network and --url")
        log.warning("%s", failure)
    run_bridge(options, service, session, subscriptions)


def _service(options: argparse.Namespace) -> Client:
    try:
        # The client makes no retries, because each thread has to react to a failure at once.
        return Client(
            options.url,
            options.network,
            retry_seconds=0,
            verify=ssl.create_default_context(),
            trust_env=False,
        )
    except ValueError as error:
        raise ValueError(f"{error} (see --url and RAPTOR_API_KEY)") from None


def _session(options: argparse.Namespace, filters: list[str]) -> Session:
    url = urlsplit(options.broker)
    if url.scheme not in _PORTS or not url.hostname:
        raise ValueError("--broker must be mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
    tls = None
    if url.scheme == "mqtts":
        try:
            tls = ssl.create_default_context(cafile=options.ca_file)
            if options.cert_file:
                tls.load_cert_chain(options.cert_file, options.key_file)
        except OSError as error:
            raise ValueError(f"a TLS file cannot be read ({error}); give PEM files") from None
    elif options.ca_file or options.cert_file:
        raise ValueError("certificates need TLS; start --broker with mqtts://")
    username = options.username or unquote(url.username or "") or None
    password = unquote(url.password or "") or os.environ.get("RAPTOR_MQTT_PASSWORD") or None
    if password and not username:
        raise ValueError("a password needs a user name; give --username")
    # The client id is a hash of the options, so that a restarted bridge resumes its session.
    # MQTT guarantees only ids of up to 23 letters and digits.
    identity = repr([options.url, options.network, sorted(filters)]).encode()
    client_id = options.client_id or "raptor" + hashlib.blake2b(identity, digest_size=8).hexdigest()
    status_topic = topics.output(options.network, "status") if options.estimates else None
    port = url.port or _PORTS[url.scheme]
    return Session(url.hostname, port, client_id, username, password, tls, filters, status_topic)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def _location_level(text: str) -> tuple[int, bool]:
    """Parses "3" or "3-" into the topic level, and whether the later levels are included too."""
    return _positive(text.removesuffix("-")), text.endswith("-")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "raptor-mqtt",
        usage="%(prog)s --topic FILTER [options]",
        description="Passes readings from an MQTT broker to evar-raptor, and publishes its polls "
        "and estimates.",
        epilog="Put a gateway API key in RAPTOR_API_KEY, and the broker's password in "
        "RAPTOR_MQTT_PASSWORD.",
    )
    add = parser.add_argument
    add("--version", action="version", version=f"%(prog)s {version('evar-raptor')}")
    add("--url", default="http://localhost:8000", help="the service (default: %(default)s)")
    add(
        "--network",
        default="default",
        metavar="NAME",
        help="the network that gets the readings (default: %(default)s)",
    )
    add(
        "--topic",
        action="append",
        required=True,
        metavar="FILTER",
        help="the topics that carry readings, such as 'orchard/+/up'; can be repeated",
    )
    add(
        "--location-level",
        type=_location_level,
        default=(),
        metavar="N",
        help="which level of a topic names the location, counting from 1; N- takes that level and "
        "all after it (default: the first wildcard)",
    )

    add = parser.add_argument_group("what to publish").add_argument
    add("--poll", action="store_true", help="send polls to raptor/NETWORK/poll/LOCATION")
    add("--k", type=_positive, metavar="N", help="polls in each step (default: the network's k)")
    add("--gateway", metavar="NAME", help="this bridge's name, if other gateways also poll")
    add("--wake", action="store_true", help="answer reports on raptor/NETWORK/wake/LOCATION")
    add("--home-assistant", action="store_true", help="announce the locations to Home Assistant")
    add(
        "--no-estimates",
        dest="estimates",
        action="store_false",
        help="do not publish estimates or the bridge's status",
    )

    add = parser.add_argument_group("connecting to the broker").add_argument
    add(
        "--broker",
        default="mqtt://localhost:1883",
        metavar="URL",
        help="use mqtts:// for TLS (default: %(default)s)",
    )
    add("--username", metavar="NAME", help="the user to log in as")
    add("--ca-file", metavar="FILE", help="the CA certificate to trust (default: the system's)")
    add("--cert-file", metavar="FILE", help="a client certificate")
    add("--key-file", metavar="FILE", help="that certificate's key, if it is in a separate file")
    add(
        "--client-id",
        metavar="ID",
        help="the name of the MQTT session (default: made from --url, --network and --topic)",
    )
    return parser
