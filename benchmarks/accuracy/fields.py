"""The real tables that the benchmarks run on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from replay.datasets import load, load_quantities
from replay.tables import ReadOptions, Table

STEPS = 3000

# * stands in for one of the paper's datasets; † was gridded and gap-filled by a third party.
REAL = {
    "Ireland wind": "ireland_wind.csv",
    "Thurston rain*": "thurston_wa_rain.csv",
    "ERA5*": "era5_uk_t2m.csv",
    "Beijing PM2.5": "beijing_pm25.csv",
    "Intel lab†": "intel_lab_temperature_preprocessed.csv",
    "Danube flow": "danube_discharge.csv",
    "Swiss groundwater": "swiss_groundwater.csv",
    "Auckland pedestrians": "auckland_pedestrians.csv",
}
SEVERAL = {
    "Molène": ("molene_weather.csv", ("temp", "humidity", "wind_speed")),
    "Cook Farm": ("cookfarm_soil.csv", ("vwc_30", "vwc_60", "temp_30")),
}


def real(folder: Path) -> list[Table]:
    return [replace(load(folder / file), name=name) for name, file in REAL.items()]


def several(folder: Path) -> dict[str, dict[str, Table]]:
    """Records of several quantities, by name and then by quantity."""
    return {
        name: load_quantities(folder / file, ReadOptions(value_column=columns))
        for name, (file, columns) in SEVERAL.items()
    }


def molene(folder: Path) -> Table:
    options = ReadOptions(value_column=("temp",))
    return replace(load(folder / "molene_weather.csv", options), name="Molène temperature")


def pacific(folder: Path) -> Table:
    """Shuffled and renamed, since the file's order and names give the map away."""
    table = load(folder / "pacific_sst.csv.gz")
    order = np.random.default_rng(0).permutation(len(table.locations))
    places = pd.read_csv(folder / "pacific_sst.locations.csv", index_col=0).loc[table.locations]
    positions = {f"cell {n}": tuple(places.iloc[row]) for n, row in enumerate(order)}
    return replace(
        table, locations=[*positions], values=table.values[:, order], positions=positions
    )


def stretch(table: Table, start: int, steps: int) -> Table:
    rows = slice(start, start + steps)
    return replace(table, times=table.times[rows], values=table.values[rows])
