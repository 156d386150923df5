"""Streamed replies are whole, or visibly broken."""

import asyncio
import csv
import io
import json
import socket

import httpx
import pytest
import uvicorn
from fastapi.responses import StreamingResponse

from service.errors import NotFound
from service.http.accounting import Accounting
from service.http.memory import Memory
from tests.support.api import START, reading, rounds


@pytest.mark.anyio
@pytest.mark.parametrize("error", [NotFound('"orchard" is gone'), ZeroDivisionError("secret")])
@pytest.mark.parametrize(
    ("start", "read"),
    [
        ("time,value\r\n1,2\r\n", lambda text: list(csv.reader(text.splitlines(), strict=True))),
        ('{"rows":[1,2', json.loads),
    ],
)
async def test_neither_the_client_nor_a_reader_of_its_file_takes_it_for_whole(error, start, read):
    async def pieces():
        yield start
        raise error

    memory, received = Memory(), ""
    free = memory.replying.free

    async def route(scope, receive, send):
        await scope["state"]["reservation"].for_reply(10**6)
        await StreamingResponse(pieces())(scope, receive, send)

    async def app(scope, receive, send):
        await Accounting(route)(scope | {"state": {"memory": memory}}, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        async with (
            httpx.AsyncClient(trust_env=False, verify=False) as client,
            client.stream("GET", url) as reply,
        ):
            with pytest.raises(httpx.RemoteProtocolError):  # noqa: PT012
                async for text in reply.aiter_text():
                    received += text
        server.should_exit = True
        await serving

    assert received.startswith(start)
    assert "broke off" in received
    assert "secret" not in received
    with pytest.raises((csv.Error, ValueError)):
        read(received)
    assert memory.replying.free == free


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/observations", "/series"])
def test_an_export_is_whole_though_its_network_is_deleted_meanwhile(api, elsewhere, path):
    names = [f"{number:0200}" for number in range(50)]  # long, so that no socket holds the file
    api.report(rounds(names, 1000))
    query = {"network": api.name, "format": "csv", "until": START + 999 * 60}
    query |= {"every": 60} if path == "/series" else {}
    with api.client.stream("GET", path, params=query) as reply:
        lines = reply.iter_lines()
        assert next(lines).startswith("time,location,")
        for client in api.client, elsewhere.client:
            client.delete(f"/networks/{api.name}")
        assert sum(1 for _ in lines) == 50_000


def test_a_series_starts_where_the_history_does_and_its_pages_keep_to_that(api):
    api.report(rounds(["dock"], 3))
    first = api.get("/series", every=60, limit=1)
    api.report(reading("dock", 20, START - 1))
    second = api.get("/series", every=60, limit=1, cursor=first["next"])
    times = [page["series"][0]["time"] for page in (first, second)]
    assert times == ["2023-11-14T22:13:20Z", "2023-11-14T22:14:20Z"]


def test_any_name_comes_back_from_a_csv_file(api):
    names = sorted(["a,b", 'say "null"', "two\nlines", "cr\rhere", " Küche ", "null"])
    api.report([reading(name, 1, START) for name in names])
    text = api.request("GET", "/observations", format="csv").text
    assert [row["location"] for row in csv.DictReader(io.StringIO(text, newline=""))] == names
