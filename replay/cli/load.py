"""`raptor-replay load`."""

import time
from typing import Annotated

from typer import Option

from replay import clock
from replay.cli import options, terminal
from replay.client import Client
from replay.errors import ReplayError
from replay.history import load_history
from replay.tables import ReadOptions


@options.with_read_options
def load(
    data: options.Data,
    *,
    network: Annotated[str, Option(metavar="NAME", help="The network to fill, new or live.")],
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
    """Load every reading into a network and leave it there, to warm it up."""
    table = options.read(data, reading, copy, steps)
    if not clock.has_clock(table):
        raise ReplayError(
            "this data has no times, and would teach the network a false pace; add a time column"
        )
    if end_now:
        table = clock.shifted(table, int(time.time()) - 1 - table.times[-1])
    with Client(url, api_key) as client:
        loaded = load_history(client, network, table, terminal.progress_bar)

    if as_json:
        terminal.show_json({"network": network, **loaded.counts, "reasons": loaded.reasons})
    else:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in loaded.counts.items())
        terminal.show(f"Network {network}: {counts}.")
    if loaded.counts["late"]:
        terminal.tell(
            "Late readings are older than what their locations already hold. They join the "
            "history but move no belief, so load history before a network goes live."
        )
    if loaded.reasons:
        raise ReplayError("some readings were rejected, such as " + "; ".join(loaded.reasons))
