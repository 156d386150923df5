"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[str, Argument(metavar="DATA", help="A file of readings, or a dataset's name.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on stdout.")]
Jobs = Annotated[
    int | None, Option(min=1, metavar="N", help="Replays to run at once. Default: one per core.")
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a report, as one HTML file.")
]
ApiKey = Annotated[
    str | None,
    Option(metavar="KEY", envvar="RAPTOR_API_KEY", help="The API key of the service at --url."),
]
