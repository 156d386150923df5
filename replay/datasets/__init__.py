"""The paper's four datasets and a simulated one, by name."""

from dataclasses import dataclass, replace
from pathlib import Path

from replay.datasets.simulated import simulate
from replay.tables import ReadOptions, Table, read_table

__all__ = ["DATASETS", "Dataset", "load"]


@dataclass(frozen=True)
class Dataset:
    title: str
    credit: str
    k: int

    def on_disk(self) -> bool:
        return True


DATASETS = {"simulated": Dataset("Simulated temperatures", "Generated here; not measured", 3)}


def load(
    name_or_path: str | Path, options: ReadOptions | None = None, copy: Path | None = None
) -> Table:
    """A named dataset, or else the file at that path."""
    if name_or_path == "simulated":
        return replace(simulate(), k=DATASETS["simulated"].k)
    return read_table(name_or_path, options)
