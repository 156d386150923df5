"""The fault test of tests/system/faults, with each fault done once on each kind of Redis."""

import tempfile
from pathlib import Path

from benchmarks.harness import BenchmarkError, Options, benchmark
from tests.system.faults.__main__ import summary
from tests.system.faults.harms import HARMS, drop_http_replies
from tests.system.faults.trial import STORES, run_trial


@benchmark
def faults(options: Options):
    harms, stores = ([drop_http_replies], ["sentinel"]) if options.quick else (HARMS, STORES)
    with tempfile.TemporaryDirectory() as folder:
        outcomes = {it: run_trial(Path(folder, it), seed=1, harms=harms, store=it) for it in stores}
    if broken := [promise for outcome in outcomes.values() for promise in outcome.broken]:
        raise BenchmarkError(f"promises were broken: {broken}; `make faults` shows the details")
    return summary(outcomes, harms)
