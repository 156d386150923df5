"""The example's Modbus reader, against a real pymodbus server."""

import asyncio
import math
import socket
import threading

import pytest
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from examples.gateway import load_sensors
from tests.support.processes import free_port

BOILER = "[boiler]\nreader = 'modbus'\nhost = '127.0.0.1'\nregister = 0\n"


@pytest.fixture
def modbus_port():
    bits = [SimData(0, values=False, datatype=DataType.BITS)]
    holding = [
        SimData(0, values=-45, datatype=DataType.INT16),
        SimData(1, values=[21.5, math.nan], datatype=DataType.FLOAT32),
        SimData(5, values=[0x0002, 0x0001], datatype=DataType.REGISTERS),
    ]
    inputs = [SimData(0, values=60000, datatype=DataType.UINT16)]
    port = free_port()

    async def start():
        device = SimDevice(7, (bits, bits, holding, inputs))
        server = ModbusTcpServer(device, address=("127.0.0.1", port))
        await server.serve_forever(background=True)
        return server

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        server, loop = runner.run(start()), runner.get_loop()
        serving = threading.Thread(target=loop.run_forever)
        serving.start()
        yield port
        loop.call_soon_threadsafe(loop.stop)
        serving.join()
        runner.run(server.shutdown())


def test_registers_become_readings_and_faults_become_no_answer(
    api, run_example, modbus_port, tmp_path
):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        here = f"port = {modbus_port}\n"
        sensors = {
            "tenths": here + "register = 0\nscale = 0.1",
            "float": here + "register = 1\ntype = 'float32'",
            "swapped": here + "register = 5\ntype = 'uint32'\nword_order = 'little'",
            "input": here + "register = 0\ntype = 'uint16'\ninput = true",
            "nan": here + "register = 3\ntype = 'float32'",
            "no-such-register": here + "register = 900",
            "switched-off": f"port = {free_port()}\nregister = 0",
            "mute": f"port = {mute.getsockname()[1]}\nregister = 0\ntimeout = 0.1",
        }
        (tmp_path / "plant.toml").write_text(
            "\n".join(
                f"[{name}]\nreader = 'modbus'\nhost = '127.0.0.1'\nunit = 7\n{settings}"
                for name, settings in sensors.items()
            )
        )
        done = run_example("gateway.py", "plant.toml", "--k", 8, "--steps", 1)
    assert done.returncode == 0, done.stderr
    answered = {"tenths": -4.5, "float": 21.5, "swapped": 0x00010002, "input": 60000}
    values = {name: row["value"] for name, row in api.locations().items()}
    assert values == dict.fromkeys(sensors) | answered
    assert done.stderr.count("no answer from") == 4


@pytest.mark.parametrize(
    "setting",
    [
        "word_order = 'Little'",
        "word_order = 'CDAB'",
        "type = 'string'",
        "input = 'false'",
        "scale = '0.1'",
        "unit = 256",
    ],
)
def test_a_setting_that_would_misread_is_refused_at_start(tmp_path, setting):
    (tmp_path / "plant.toml").write_text(BOILER + setting)
    with pytest.raises(ValueError, match=rf"in \[boiler\], .*{setting.split()[0]}"):
        load_sensors(tmp_path / "plant.toml")


def test_a_pymodbus_that_would_fail_every_poll_is_refused_at_start(tmp_path, monkeypatch):
    monkeypatch.setattr("pymodbus.__version__", "3.9.2")
    (tmp_path / "plant.toml").write_text(BOILER)
    with pytest.raises(ImportError, match=r"pymodbus 3\.9\.2 is too old"):
        load_sensors(tmp_path / "plant.toml")
