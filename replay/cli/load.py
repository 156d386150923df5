"""`raptor-replay load`: send a record to a live network."""

from typer import Option

from replay.cli import options, terminal
from replay.cli.reader import Reader, introduce, with_reader
from replay.datasets.sources import read_record
from replay.errors import ReplayError
from replay.networks.remote import connect
from replay.networks.upload import upload


@with_reader
def load(
    data: options.Data,
    *,
    network: str = Option(metavar="NAME", help="The network to load into, new or live."),
    url: str = Option(..., "--url", metavar="URL", help="The running service."),
    api_key: options.ApiKey = None,
    end_now: bool = Option(False, "--end-now", help="Move the times so that the last step is now."),
    as_json: options.Json = False,
    reader: Reader,
) -> None:
    """Send every reading to a network on a running service, so that it starts with a history."""
    readings = read_record(data, reader.options, reader.copy, reader.steps)
    introduce(readings.name, readings.describe())
    running = f"the upload of {len(readings.frame):,} readings"
    with connect(url, api_key, network) as client, terminal.bar(running) as bar:
        counts, reasons = upload(client, readings, end_now, reader.options.kind, bar)

    if as_json:
        terminal.show_json({"network": network, **counts, "reasons": reasons})
    else:
        totals = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        terminal.show(f"Network {network}: {totals}.")
    if counts["late"]:
        terminal.tell(
            "A late reading is older than the newest reading of its location. It is added to the "
            "history, but the policy does not learn from it, so load history before a network "
            "goes live."
        )
    if reasons:
        raise ReplayError("some readings were rejected, such as " + "; ".join(reasons))
