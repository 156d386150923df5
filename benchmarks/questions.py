"""What questions cost on a full history: in memory, after a hang-up, and to other networks."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.operations import cpu_seconds
from benchmarks.serving.bench import table
from service.redis.builtin import local_redis
from tests.support import full_history
from tests.support.api import START, Api, near_twenty, rounds
from tests.support.full_history import asking, downloading, resident_mib
from tests.support.service import Service, capped


def memory(service: Service, large: Api, networks: int) -> None:
    before = resident_mib(service)
    for _ in range(10):
        with downloading(service, large):
            pass
    rows = [["10 downloads of a series, each abandoned", resident_mib(service) - before]]

    before = resident_mib(service)
    with contextlib.ExitStack() as stack:
        for _ in range(25):
            stack.enter_context(downloading(service, large))
        rows.append(["25 such downloads, open at once", resident_mib(service) - before])

    copies = full_history.copies_of(large, networks - 1)
    before = resident_mib(service)
    for api in large, *copies:
        api.get("/series", since=START + 30, until=START + 600, every=60)
    rows.append([f"a short series on each of {networks} networks", resident_mib(service) - before])
    rows = [[name, f"{mib:.0f}"] for name, mib in rows]
    table("Memory", ["on a full history", "the worker grows by, MiB"], rows)


def seconds_for(request) -> float:
    start = time.perf_counter()
    request()
    return time.perf_counter() - start


def neighbours(service: Service, large: Api) -> None:
    other = Api(large.client)
    other.report(rounds(list(map(str, range(500))), 10))
    other.estimates()
    sparse = {"location": "s0", "until": full_history.END, "every": 181, "format": "csv"}
    alone, rows = median(seconds_for(other.estimates) for _ in range(9)), []
    for count in 1, 8:
        with contextlib.ExitStack() as stack:
            for _ in range(count):
                stack.enter_context(asking(service, large, "/series", **sparse))
            waits = [seconds_for(other.estimates) for _ in range(9)]
        rows.append([str(count), f"{median(waits) / alone:.1f}", f"{max(waits) / alone:.1f}"])
    header = ["sparse series at once", "another network's estimates, × alone", "at worst"]
    table("Neighbours", header, rows)


def abandoned_plan(service: Service, api: Api) -> list[str]:
    api.configure(policy="evar-field", step_seconds=60, k=6)
    api.report(rounds(list(map(str, range(250))), 30))
    api.estimates()
    worker = psutil.Process(service.pid)
    started = worker.cpu_times().user
    with asking(service, api, "/plan", steps=2_000, at=START + 1_800):
        while worker.cpu_times().user < started + 0.3:
            time.sleep(0.01)
    spent = cpu_seconds(service, lambda: time.sleep(3))
    return ["CPU in the 3 s after a long plan is abandoned", f"{spent * 1e3:.0f}"]


def late_item(api: Api, quantities: int) -> list[list[str]]:
    def item(location: str, step: float) -> dict[str, object]:
        values = {f"q{n}": near_twenty(f"{location}{n}", step) for n in range(quantities)}
        return {"location": location, "values": values, "time": START + 60 * step}

    def schedule() -> None:
        api.ask(at=START + 18_000, preview=True)

    api.configure(policy="evar-field", k=2)
    api.report([item(name, step) for step in range(300) for name in "ABCDEFGHIJ"])
    schedule()
    api.report(item("A", 300))
    usual = seconds_for(schedule)
    api.report(item("A", 7.5))
    return [
        [f"a schedule of {quantities} quantities under `evar-field`", f"{usual * 1e3:.0f}"],
        ["the same after a late item", f"{seconds_for(schedule) * 1e3:.0f}"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    quick = parser.parse_args().quick
    with (
        tempfile.TemporaryDirectory() as folder,
        local_redis(Path(folder)) as url,
        Service(Path(folder), redis_url=url, program=capped(1536)) as service,
        service.client(timeout=600) as client,
    ):
        large = Api(client)
        full_history.load(large, 200 if quick else full_history.FULL_STEPS)
        memory(service, large, 2 if quick else 6)
        neighbours(service, large)
        rows = [abandoned_plan(service, Api(client)), *late_item(Api(client), 2 if quick else 32)]
        table("Hang-ups and learning", ["what", "ms"], rows)


if __name__ == "__main__":
    main()
