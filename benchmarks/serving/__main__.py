"""The service over HTTP. Every figure is from one run; nothing asserts a time."""

import argparse
import shutil
import sys

from benchmarks.serving import headline, routes, scale
from benchmarks.serving.bench import bench

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=["headline", "routes", "scale"])
parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
args = parser.parse_args()
if shutil.which("wrk") is None:
    sys.exit("this benchmark needs the load generator wrk: apt install wrk, or brew install wrk")

sizes = [200] if args.quick else [12, 1000, 100_000]
if args.only in (None, "headline"):
    with bench(seconds=1 if args.quick else 3) as running:
        headline.run(running, repeats=1 if args.quick else 3)
if args.only in (None, "routes"):
    with bench(seconds=1 if args.quick else 2) as running:
        routes.run(running, sizes)
if args.only in (None, "scale"):
    with bench(seconds=1 if args.quick else 2) as running:
        scale.run(running, sizes, networks=100 if args.quick else 10_000)
