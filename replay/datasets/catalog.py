"""The catalogue of named datasets, with their credits and download addresses."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path


@dataclass(frozen=True)
class Dataset:
    title: str
    credit: str
    k: int
    """The polls per step that the paper's Figure 1 uses."""
    file_name: str | None = None
    """The name of the publisher's file, also used in the cache. None if there is no file."""
    url: str | None = None
    """None if the file cannot be downloaded without an account."""
    sha256: str | None = None
    how_to_get: str = ""
    step: str | None = None
    """The default for the option `resample`, if the readings are not on regular steps."""

    def cached(self) -> Path | None:
        return cache_dir() / self.file_name if self.file_name else None

    def on_disk(self) -> bool:
        """Whether it can be loaded without a download."""
        path = self.cached()
        return path is None or path.is_file()


def dataset_name(source: object) -> str | None:
    """The source as a dataset's name, or None if it is anything else."""
    return str(source) if isinstance(source, str | Path) and str(source) in DATASETS else None


def cache_dir() -> Path:
    chosen = os.environ.get("RAPTOR_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("evar-raptor")


DATASETS = {
    "intel-lab": Dataset(
        title="Intel lab temperature: 54 motes, spring 2004",
        credit="Bodik, Hong, Guestrin, Madden, Paskin and Thibaux; Intel Berkeley Research Lab",
        k=6,
        file_name="data.txt.gz",
        url="https://db.csail.mit.edu/labdata/data.txt.gz",
        sha256="d99288c8f406ca6604d359ceaa0d8adfffa79e7095061a1e27dc4399f48c7225",
        step="30s",
    ),
    "era": Dataset(
        title="ERA 2 m temperature: a region and period of your choice",
        credit="ECMWF and the Copernicus Climate Change Service",
        k=6,
        file_name="era.nc",
        how_to_get="It needs your own Copernicus account: at https://cds.climate.copernicus.eu, "
        "download ERA5's 2 m temperature for a small region as NetCDF",
    ),
    "ireland-wind": Dataset(
        title="Ireland wind speed: 12 stations, daily, 1961 to 1978",
        credit="Haslett and Raftery (1989), through StatLib",
        k=2,
        file_name="wind.data",
        url="http://lib.stat.cmu.edu/datasets/wind.data",
        sha256="2f8d4c024ad0d2a627770759f9dde7b46d35c21f77001da9d8e40b234c3c0fd1",
    ),
    "washington-rain": Dataset(
        title="Washington rainfall: a 50 km grid of the Pacific Northwest, daily, 1949 to 1994",
        credit="Widmann and Bretherton (2000), University of Washington",
        k=2,
        file_name="pnwrain.50km.daily.4994.nc",
        url="http://research.jisao.washington.edu/data_sets/widmann/pnwrain.50km.daily.4994.nc",
    ),
    "simulated": Dataset(
        title="Simulated temperature: 24 locations, every 10 minutes for a week",
        credit="Simulated by evar-raptor; not measured",
        k=3,
    ),
}
