"""The client's public methods, which correspond to the HTTP routes."""

import copy
import logging
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial
from time import monotonic
from typing import Any, Self, TypeVar
from urllib.parse import quote

from service import replies
from service.client.arguments import as_list, chosen_names, plain, reading_items
from service.client.base import BaseClient, Reply, ServiceError, in_parts

log = logging.getLogger(__name__)

Time = datetime | float | str
"""A datetime with a time zone, Unix seconds, or RFC 3339 text."""
Duration = timedelta | float | str
"""A timedelta, seconds, or text such as "5m"."""
Value = float | str | Mapping[str, float | str | None] | None
"""One poll's result: a value, or a dict of values by quantity. None or NaN means no answer."""
Page = TypeVar("Page", replies.SeriesPage, replies.HistoryPage)


class Client(BaseClient):
    """A client for one network on a running service. Threads may share a client.

    `key` defaults to the environment variable RAPTOR_API_KEY. Other keywords, such as `timeout`
    or `verify`, go to `httpx.Client`.

    While the service is unreachable or busy, each call keeps trying for `retry_seconds` and then
    raises `ServiceUnavailable`. Give `math.inf` to wait for as long as it takes, or 0 to try once.
    A retry never stores a reading twice. Any other failure raises `ServiceError` at once.

        client = Client("http://localhost:8000", "store")
        for poll in client.schedule(k=2).locations:
            client.observe(poll.location, read_sensor(poll.location))
    """

    def for_network(self, network: str) -> Self:
        """A client of another network, which shares this client's connections."""
        other = copy.copy(self)
        other.network = network
        return other

    # Polling

    def schedule(
        self,
        k: int | None = None,
        *,
        at: Time | None = None,
        gateway: str | None = None,
        among: Iterable[str] | None = None,
        preview: bool = False,
    ) -> replies.ScheduleReply:
        """Get the k locations to poll next, best first.

        The service then expects their readings, unless `preview` is true. If several gateways share
        the network, each passes its own name as `gateway`. `among` limits the choice to those
        locations.
        """
        query = {"k": k, "at": at, "gateway": gateway, "among": chosen_names(among, "among")}
        return self._get("/schedule", replies.ScheduleReply, preview=preview or None, **query)

    def plan(
        self,
        steps: int | None = None,
        k: int | None = None,
        *,
        at: Time | None = None,
        gateway: str | None = None,
    ) -> list[replies.Step]:
        """Get the schedules of the next steps. The service does not record them."""
        return self._get("/plan", replies.PlanReply, steps=steps, k=k, at=at, gateway=gateway).steps

    def wake(self, location: str, *, at: Time | None = None) -> replies.WakeReply:
        """When a sleeping node that has just reported should report next.

        If the location `watches`, the reply's `bands` say at which readings to report sooner.
        """
        return self._get("/wake", replies.WakeReply, location=location, at=at)

    def observe(self, location: str, value: Value, time: Time | None = None) -> replies.Receipt:
        """Report one poll's result, and return once it is stored.

        `time` defaults to the moment of this call, however long delivery takes. If the service
        rejects the reading, no exception is raised: the rejection is logged and is in the receipt.
        """
        return self.observe_many([location], [value], [time])

    def observe_many(
        self,
        locations: Iterable[str],
        values: Iterable[Value],
        times: Iterable[Time | None] | None = None,
    ) -> replies.Receipt:
        """Report any number of readings, as `observe` does. Sort a long history oldest first."""
        readings = reading_items(locations, values, times)
        # The service recognises a resent reading by its location and time, so each needs a time.
        if untimed := [reading for reading in readings if reading["time"] is None]:
            called = monotonic()
            if not self._clock_is_right:
                # The local clock is unchecked or was wrong. Send an empty batch, to read the
                # service's clock from the reply's Date header.
                self._store("POST", [])
            for reading in untimed:
                reading["time"] = self.stamp(seconds_ago=monotonic() - called)
        return self._store("POST", readings)

    # Estimates and stored readings

    def estimates(
        self,
        at: Time | None = None,
        *,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
        above: float | None = None,
        below: float | None = None,
        within: Duration | None = None,
    ) -> list[replies.Estimate]:
        """Estimate what each location would read now, or at `at`.

        `above` and `below` add the probability of being above or below that value. `within` adds
        that of being so at any step of the span. The result can be passed to `pandas.DataFrame`.
        """
        query = _rows_query(locations, quantity, at=at, above=above, below=below, within=within)
        return self._get("/estimates", replies.EstimatesReply, **query).locations

    def series(
        self,
        since: Time | None = None,
        until: Time | None = None,
        every: Duration | None = None,
        *,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
        above: float | None = None,
        below: float | None = None,
    ) -> Iterator[replies.Cell]:
        """Estimates at evenly spaced times, sorted by time and then by location.

        An `until` in the future gives a forecast. Pages are fetched as you iterate.
        """
        query = _rows_query(locations, quantity, every=every, above=above, below=below)
        pages = self._pages("/series", replies.SeriesPage, since=since, until=until, **query)
        return (cell for page in pages for cell in page.series)

    def map(
        self,
        at: Time | None = None,
        cells: int | None = None,
        *,
        quantity: str | None = None,
        above: float | None = None,
        below: float | None = None,
        within: Duration | None = None,
    ) -> replies.MapReply:
        """Estimates on a grid of points over the network. See `estimates` for the arguments."""
        query = {"quantity": quantity, "above": above, "below": below, "within": within}
        return self._get("/map", replies.MapReply, at=at, cells=cells, **query)

    def shifts(
        self, quantity: str | None = None, *, locations: Iterable[str] | None = None
    ) -> list[replies.Shift]:
        """The lasting changes of one location against the others, in one quantity or in all."""
        return self._get("/shifts", replies.ShiftsReply, **_rows_query(locations, quantity)).shifts

    def readings(
        self,
        since: Time | None = None,
        until: Time | None = None,
        *,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
    ) -> Iterator[replies.Observation]:
        """The stored readings of one quantity, oldest first. Pages are fetched as you iterate."""
        query = _rows_query(locations, quantity, since=since, until=until)
        pages = self._pages("/observations", replies.HistoryPage, **query)
        return (reading for page in pages for reading in page.observations)

    def correct(self, location: str, value: Value, time: Time) -> replies.Receipt:
        """Replace the location's reading at that time, or add one."""
        return self.correct_many([location], [value], [time])

    def correct_many(
        self, locations: Iterable[str], values: Iterable[Value], times: Iterable[Time]
    ) -> replies.Receipt:
        """Correct any number of readings."""
        return self._store("PUT", reading_items(locations, values, times))

    def remove_readings(
        self, location: str, since: Time, until: Time, *, quantity: str | None = None
    ) -> int:
        """Delete a location's readings from `since` to `until`, both included.

        Returns how many were deleted. This is 0 if the request succeeded, but its reply was lost
        and it was retried.
        """
        query = {"network": self.network, "location": location, "quantity": quantity}
        span = {"since": since, "until": until}
        return self.request("DELETE", "/observations", replies.Removed, **query | span).deleted

    # Locations and settings

    def put_locations(self, locations: Iterable[str | Mapping[str, Any]]) -> replies.Updated:
        """Add or update locations. Each is a name, or a dict of `location` and its settings."""
        items, unmet = plain(as_list(locations)), None
        send = partial(self.request, "PUT", "/locations", replies.Updated, network=self.network)
        for _, reply in in_parts(send, items):
            unmet = reply.unmet_max_age or unmet
        return replies.Updated(len(items), unmet)

    def locations(
        self, at: Time | None = None, *, quantity: str | None = None
    ) -> list[replies.Location]:
        """Each location's settings, newest reading and status."""
        return self._get("/locations", replies.LocationsReply, at=at, quantity=quantity).locations

    def configure(self, **settings: Any) -> replies.NetworkReply:
        """Change the given settings, creating the network if necessary. None resets a setting."""
        return self.request("PUT", self._network_path(), replies.NetworkReply, plain(settings))

    def describe(self) -> replies.NetworkReply:
        """The network's settings, counters and recent problems, such as rejected readings."""
        return self.request("GET", self._network_path(), replies.NetworkReply)

    def networks(self) -> list[str]:
        """The names of the networks that the client's API key gives access to."""
        return self.request("GET", "/networks", replies.NetworksReply).networks

    def remove_location(self, location: str) -> None:
        """Delete a location and its readings."""
        self._remove("/locations", network=self.network, location=location)

    def remove_quantity(self, quantity: str) -> None:
        """Delete a quantity and its readings."""
        self._remove("/quantities", network=self.network, quantity=quantity)

    def remove_network(self) -> None:
        """Delete the network, with its readings, its learned state and its API keys."""
        self._remove(self._network_path())

    def _get(self, path: str, reply_type: type[Reply], **query: Any) -> Reply:
        return self.request("GET", path, reply_type, network=self.network, **query)

    def _pages(self, path: str, page_type: type[Page], **query: Any) -> Iterator[Page]:
        yield (page := self._get(path, page_type, **query))
        while page.next is not None:
            yield (page := self._get(path, page_type, cursor=page.next, **query))

    def _store(self, method: str, readings: list[dict[str, Any]]) -> replies.Receipt:
        total = replies.Receipt(0, 0, 0, [])
        send = partial(self.request, method, "/observations", replies.Receipt, network=self.network)
        for start, part in in_parts(send, readings):
            total.accepted += part.accepted
            total.duplicate += part.duplicate
            total.late += part.late
            total.rejected += [
                replies.Rejected(start + it.index, it.reason) for it in part.rejected
            ]
        if rejected := total.rejected:
            self._log_rejections(len(rejected), readings[rejected[0].index], rejected[0].reason)
        return total

    def _log_rejections(self, count: int, first: dict[str, Any], reason: str) -> None:
        log.warning("%d rejected; the first was from %r: %s", count, first["location"], reason)

    def _remove(self, path: str, **query: Any) -> None:
        try:
            self.request("DELETE", path, replies.Deleted, **query)
        except ServiceError as error:
            # A retry gets 404 if the first attempt succeeded and its reply was lost.
            if not (error.status == 404 and error.was_retried):
                raise

    def _network_path(self) -> str:
        # Dots are escaped too, or the names "." and ".." would be read as parts of the path.
        return "/networks/" + quote(self.network, safe="").replace(".", "%2E")


def _rows_query(
    locations: Iterable[str] | None, quantity: str | None, **more: Any
) -> dict[str, Any]:
    return {"location": chosen_names(locations, "locations"), "quantity": quantity, **more}
