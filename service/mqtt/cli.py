"""The raptor-mqtt command."""

import argparse
import hashlib
import logging
import os
import signal
import ssl
import sys
import threading
from collections.abc import Callable
from importlib.metadata import version
from urllib.parse import unquote, urlsplit

from service.client import Client, ServiceError
from service.mqtt import outbox, topics
from service.mqtt.broker import Broker, Refused
from service.mqtt.connection import Session
from service.mqtt.estimates import Estimates
from service.mqtt.inbox import Inbox, send

log = logging.getLogger(__name__)

_DESCRIPTION = """Passes readings from an MQTT broker to evar-raptor, and publishes its polls and
estimates. A gateway's key goes in RAPTOR_API_KEY, and the broker's password in
RAPTOR_MQTT_PASSWORD."""
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_CLOSING_SECONDS = 15.0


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
        send(service, [])
    except ServiceError as failure:
        if failure.status is not None and failure.status in range(300, 500):
            sys.exit(f"raptor-mqtt: {failure}; check RAPTOR_API_KEY, --network and --url")
        log.warning("%s", failure)
    _bridge(options, service, session, subscriptions)


def _bridge(
    options: argparse.Namespace,
    service: Client,
    session: Session,
    subscriptions: topics.Subscriptions,
) -> None:
    jobs: list[outbox.Job] = []

    def on_stored(locations: list[str]) -> None:
        for job in jobs:
            job.stored(locations)

    inbox = Inbox(service, subscriptions, on_stored)
    broker = Broker(session, inbox.receive, inbox.note_subscribed, inbox.note_loss)
    if options.estimates:
        jobs.append(Estimates(service, broker, options.home_assistant, inbox.is_held_up))
    if options.poll:
        jobs.append(outbox.Polls(service, broker, options.gateway, options.k))
    if options.wake:
        jobs.append(outbox.WakeUps(service, broker))

    stopping = threading.Event()
    faults: list[str] = []

    def on_fault(fault: threading.ExceptHookArgs) -> None:
        """A bridge with a dead thread would look well and do nothing, so it exits."""
        if not isinstance(fault.exc_value, Refused):
            log.error("a thread failed", exc_info=fault.exc_value)
        faults.append(f"raptor-mqtt: {fault.exc_value}")
        stopping.set()

    threading.excepthook = on_fault
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    reporting = _start(inbox.run)
    _start(broker.run)
    for job in jobs:
        _start(job.run)
    stopping.wait()
    inbox.close()
    reporting.join(_CLOSING_SECONDS)
    broker.close()
    sys.exit(faults[0] if faults else None)


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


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
    # The same options find the same session again. Every broker takes 23 letters and digits.
    own = repr([options.url, options.network, sorted(filters)]).encode()
    client_id = options.client_id or "raptor" + hashlib.blake2b(own, digest_size=8).hexdigest()
    status_topic = topics.output(options.network, "status") if options.estimates else None
    port = url.port or _PORTS[url.scheme]
    return Session(url.hostname, port, client_id, username, password, tls, filters, status_topic)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def _location_level(text: str) -> tuple[int, bool]:
    return _positive(text.removesuffix("-")), text.endswith("-")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("raptor-mqtt", description=_DESCRIPTION)
    add = parser.add_argument
    add("--version", action="version", version=f"%(prog)s {version('evar-raptor')}")
    add("--broker", default="mqtt://localhost:1883", help="mqtts:// is TLS; default: %(default)s")
    add("--url", default="http://localhost:8000", help="the service; default: %(default)s")
    add("--network", default="default")
    add(
        "--topic",
        action="append",
        required=True,
        help="a filter, such as 'orchard/+/up'; repeat it for more",
    )
    add(
        "--location-level",
        type=_location_level,
        default=(),
        metavar="N",
        help="the level of a topic that names the location, from 1, or N- for that level and all "
        "after it; default: the first wildcard",
    )

    add = parser.add_argument_group("what it publishes").add_argument
    add("--poll", action="store_true", help="each step's list, on raptor/NETWORK/poll/LOCATION")
    add("--k", type=_positive, help="locations in a list; default: the network's")
    add("--gateway", help="its name, if other gateways poll the network")
    add("--wake", action="store_true", help="wake-up times, on raptor/NETWORK/wake/LOCATION")
    add("--home-assistant", action="store_true", help="discovery messages")
    add("--no-estimates", dest="estimates", action="store_false", help="no estimates or status")

    add = parser.add_argument_group("the broker").add_argument
    add("--username")
    add("--ca-file", help="the authority to trust; default: the system's")
    add("--cert-file", help="a client certificate")
    add("--key-file", help="its key, if that is a separate file")
    add("--client-id", help="names the session; default: from --url, --network and --topic")
    return parser
