"""The long fault test. It exits with 1 if a promise was broken."""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from tests.system.faults.harms import HARMS
from tests.system.faults.trial import PLANTS, STORES, run_trial


def main():
    by_name = {harm.__name__: harm for harm in HARMS}
    parser = argparse.ArgumentParser(prog="python -m tests.system.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=10, help="times to do each harm")
    parser.add_argument("--store", choices=STORES, default="sentinel")
    parser.add_argument("--wait", type=int, help="RAPTOR_WAIT_FOR_REPLICAS; default: unset")
    parser.add_argument("--server", dest="name", default="redis-server", help="or valkey-server")
    parser.add_argument("--harm", choices=by_name, action="append", help="default: all of them")
    parser.add_argument(
        "--plant", choices=PLANTS, help="; ".join(f"{k}: {v}" for k, v in PLANTS.items())
    )
    options = vars(parser.parse_args())
    harms = [by_name[name] for name in options.pop("harm") or by_name]

    folder = Path(tempfile.mkdtemp(prefix="raptor-faults-"))
    print(f"Running; the logs are in {folder} and stay there if it fails.", flush=True)
    outcome = run_trial(folder, harms=harms, **options)
    report(outcome, harms)
    if outcome.broken:
        sys.exit(1)
    shutil.rmtree(folder)


def report(outcome, harms):
    record = outcome.record
    print(f"\n{'harm':20}{'times':>6}{'503s':>7}{'cut':>6}  pause in writes, s: median, most")
    for harm in harms:
        episodes = [episode for episode in outcome.episodes if episode.harm is harm]
        statuses = [f.status for f in record.failures if any(e.overlaps(f) for e in episodes)]
        waits = [episode.pause(record) for episode in episodes] or [float("nan")]
        print(
            f"{harm.__name__:20}{len(episodes):6}{statuses.count(503):7}{statuses.count(None):6}"
            f"{statistics.median(waits):28.1f}{max(waits):6.1f}"
        )
    print(f"\n{len(record.acknowledged):,} readings acknowledged, {len(record.lists):,} steps")
    for promise, instances in outcome.broken.items():
        print(f"BROKEN, {promise}: {len(instances):,}, such as {str(instances[0])[-300:]}")
    if not outcome.broken:
        print("Every promise was kept.")


if __name__ == "__main__":
    main()
