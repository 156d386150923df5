"""The benchmarks, which write the tables of docs/results.md."""
