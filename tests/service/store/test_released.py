"""What any release stored, in Redis or in a backup, opens whole in this one."""

import json
import zipfile

import pytest

from service.store.scripts import MATHS
from tests.service.store.released.record import FOLDER, OPERATOR, POLICIES, shown
from tests.support.api import Api, counts, reading
from tests.support.service import Service


def check(api, then, same_maths):
    now = shown(api)
    settings = then["facts"]["settings"]
    now["facts"]["settings"] = {name: now["facts"]["settings"][name] for name in settings}
    assert now["facts"] == then["facts"]
    assert now["means"] == then["means"]
    if same_maths:
        assert now["estimates"] == pytest.approx(then["estimates"], rel=1e-3)
        assert now["next"] == then["next"]
    assert counts(api.report(reading("b", 20.0))) == (1, 0, 0, 0)


@pytest.mark.parametrize("stored_format", [1])
def test_released_state_opens_whole(server, tmp_path, stored_format):
    with zipfile.ZipFile(FOLDER / f"format-{stored_format}.zip") as archive:
        rebuild, expected = (json.loads(archive.read(f"{n}.json")) for n in ("redis", "expected"))
        backup = archive.read("backup.zip")
    for name, *arguments in rebuild:
        server.ask(name, *(part.encode("latin-1") for part in arguments))

    same_maths = expected["maths"] == MATHS
    with (
        Service(tmp_path, redis_url=server.url, api_key="operator") as service,
        service.client(headers=OPERATOR) as client,
    ):
        assert client.get("/networks").json()["networks"] == sorted(expected["networks"])
        for name, then in expected["networks"].items():
            check(Api(client, name), then, same_maths)
        viewer = {"Authorization": f"Bearer {expected['key']}"}
        assert client.get("/networks", headers=viewer).json()["networks"] == POLICIES[:1]

        restored = Api(client, "restored")
        restored.request("PUT", "/backup", content=backup).raise_for_status()
        check(restored, expected["networks"][POLICIES[0]], same_maths)
