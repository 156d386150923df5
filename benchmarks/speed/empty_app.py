"""Stock FastAPI endpoints that validate the same requests as the service, and do nothing."""

from datetime import datetime
from typing import Annotated

from fastapi import FastAPI, Query
from pydantic import BaseModel

app = FastAPI()


class Reading(BaseModel):
    location: str
    value: float | None
    time: datetime | None = None


class Receipt(BaseModel):
    accepted: int


class Pick(BaseModel):
    location: str


class Schedule(BaseModel):
    locations: list[Pick]


SAME_LIST = Schedule(locations=[Pick(location=f"n{number}") for number in range(6)])


@app.post("/observations")
async def observations(body: list[Reading] | Reading, network: str = "default") -> Receipt:
    return Receipt(accepted=len(body) if isinstance(body, list) else 1)


@app.get("/schedule")
async def schedule(
    network: str = "default",
    k: int = 1,
    at: datetime | None = None,
    gateway: str = "",
    among: Annotated[list[str] | None, Query()] = None,
    preview: bool = False,
) -> Schedule:
    return SAME_LIST


@app.get("/readyz")
async def readyz() -> bool:
    return True
