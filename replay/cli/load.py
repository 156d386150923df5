"""`raptor-replay load`."""

from typing import Annotated

from typer import Option

from replay.cli import options, terminal
from replay.datasets.sources import read_record
from replay.errors import ReplayError
from replay.networks.remote import connect
from replay.networks.upload import upload
from replay.tables import ReadOptions


@options.with_read_options
def load(
    data: options.Data,
    *,
    network: Annotated[str, Option(metavar="NAME", help="The network to load into, new or live.")],
    url: Annotated[str, Option("--url", metavar="URL", help="The running service.")],
    api_key: options.ApiKey = None,
    end_now: Annotated[
        bool, Option("--end-now", help="Move the times so that the last step is now.")
    ] = False,
    steps: options.Steps = None,
    as_json: options.Json = False,
    copy: options.Copy = None,
    reading: ReadOptions,
) -> None:
    """Send every reading to a network on a running service, so that it starts with a history."""
    readings = read_record(data, reading, copy, steps)
    options.introduce(readings.name, readings.describe())
    running = f"the upload of {len(readings.frame):,} readings"
    with connect(url, api_key, network) as client, terminal.bar(running) as bar:
        counts, reasons = upload(client, readings, end_now, reading.kind, bar)

    if as_json:
        terminal.show_json({"network": network, **counts, "reasons": reasons})
    else:
        totals = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        terminal.show(f"Network {network}: {totals}.")
    if counts["late"]:
        terminal.tell(
            "A late reading is older than its location's newest. It joins the history, but the "
            "policy does not learn from it, so load history before a network goes live."
        )
    if reasons:
        raise ReplayError("some readings were rejected, such as " + "; ".join(reasons))
