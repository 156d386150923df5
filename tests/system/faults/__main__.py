"""The long fault test. It exits with 1 if a promise was broken."""

import argparse
import math
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import markdown
from tests.system.faults.harms import HARMS
from tests.system.faults.trial import PLANTS, STORES, run_trial


def main():
    by_name = {harm.__name__: harm for harm in HARMS}
    parser = argparse.ArgumentParser(prog="python -m tests.system.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="times to do each harm")
    parser.add_argument("--store", choices=STORES, action="append", help="default: all of them")
    parser.add_argument("--wait", type=int, help="RAPTOR_WAIT_FOR_REPLICAS; default: unset")
    parser.add_argument("--server", dest="name", default="redis-server", help="or valkey-server")
    parser.add_argument("--harm", choices=by_name, action="append", help="default: all of them")
    parser.add_argument(
        "--plant", choices=PLANTS, help="; ".join(f"{k}: {v}" for k, v in PLANTS.items())
    )
    options = vars(parser.parse_args())
    harms = [by_name[name] for name in options.pop("harm") or by_name]
    stores = options.pop("store") or STORES

    folder = Path(tempfile.mkdtemp(prefix="raptor-faults-"))
    print(f"Running; the logs are in {folder} and stay there if it fails.", flush=True)
    outcomes = {s: run_trial(folder / s, harms=harms, store=s, **options) for s in stores}
    report(outcomes, harms)
    if any(outcome.broken for outcome in outcomes.values()):
        sys.exit(1)
    shutil.rmtree(folder)


def summary(outcomes, harms):
    """The header and rows of a table with a column for each store."""

    def longest_pause(outcome, harm):
        pauses = [e.pause(outcome.record) for e in outcome.episodes if e.harm is harm]
        return f"{max(pauses, default=math.nan):.1f}"

    runs = outcomes.values()
    yield "longest pause in writes, s", *outcomes
    for harm in harms:
        yield f"`{harm.__name__}`", *(longest_pause(outcome, harm) for outcome in runs)
    yield "readings acknowledged", *(f"{len(outcome.record.acknowledged):,}" for outcome in runs)
    yield "promises broken", *(str(len(outcome.broken)) for outcome in runs)


def report(outcomes, harms):
    print(markdown(summary(outcomes, harms)))
    for store, outcome in outcomes.items():
        for promise, found in outcome.broken.items():
            print(f"BROKEN on {store}, {promise}: {len(found):,}, such as {str(found[0])[-300:]}")


if __name__ == "__main__":
    main()
