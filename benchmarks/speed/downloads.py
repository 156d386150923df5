"""How much memory long downloads take, on a network whose history is full."""

from contextlib import ExitStack

from benchmarks.harness import Options, benchmark
from benchmarks.speed.servers import start_servers
from tests.support import full_history
from tests.support.api import Api
from tests.support.full_history import downloading, resident_mib
from tests.support.service import capped


@benchmark
def downloads(options: Options):
    yield "downloads of a long series", "the worker grows by, MiB"
    with start_servers(options, program=capped(1536)) as servers, ExitStack() as still_open:
        service, large = servers.service, Api(servers.client)
        full_history.load(large, 100 if options.quick else full_history.FULL_STEPS)

        before = resident_mib(service)
        for _ in range(10):
            with downloading(service, large):
                pass
        yield "10, each abandoned", f"{resident_mib(service) - before:.0f}"

        before, count = resident_mib(service), 3 if options.quick else 25
        for _ in range(count):
            still_open.enter_context(downloading(service, large))
        yield f"{count}, open at once", f"{resident_mib(service) - before:.0f}"
