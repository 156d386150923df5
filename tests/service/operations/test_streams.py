"""A reply that fails after it has begun."""

import asyncio
import csv
import json
import socket

import httpx
import pytest
import uvicorn
from fastapi.responses import StreamingResponse

from service.errors import NotFound
from service.http.memory import Memory
from service.http.middleware import Accounting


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
