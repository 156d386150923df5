"""One network of a running service, as a gateway and an operator use it."""

import math
import uuid

START = 1_700_000_000


class Api:
    def __init__(self, client, name=None):
        self.client = client
        self.name = name or f"test-{uuid.uuid4().hex}"

    def request(self, method, path, *, json=None, content=None, headers=None, **query):
        params = {"network": self.name, **query}
        return self.client.request(
            method, path, params=params, json=json, content=content, headers=headers
        )

    def get(self, path, **query):
        return self.request("GET", path, **query).raise_for_status().json()

    def post(self, readings, **options):
        return self.request("POST", "/observations", json=readings, **options)

    def report(self, readings, **options):
        return self.post(readings, **options).raise_for_status().json()

    def put(self, locations):
        self.request("PUT", "/locations", json=locations).raise_for_status()

    def configure(self, **settings):
        return self.client.put(f"/networks/{self.name}", json=settings).raise_for_status().json()

    def inspect(self):
        return self.client.get(f"/networks/{self.name}").raise_for_status().json()

    def ask(self, **query):
        return [pick["location"] for pick in self.get("/schedule", **query)["locations"]]

    def locations(self, **query):
        return {row["location"]: row for row in self.get("/locations", **query)["locations"]}

    def estimates(self, **query):
        return {row["location"]: row for row in self.get("/estimates", **query)["locations"]}

    def history(self, **query):
        rows, cursor = [], {}
        while True:
            page = self.get("/observations", **query, **cursor)
            rows += page["observations"]
            if page["next"] is None:
                return rows
            cursor = {"cursor": page["next"]}

    def poll(self, steps, sensor=None, *, first=0, pace=60, **query):
        """Asks and reports for some steps. A sensor that gives `...` is skipped."""
        lists = []
        for step in range(first, first + steps):
            at = START + step * pace
            lists.append(self.ask(at=at, **query))
            values = {name: (sensor or near_twenty)(name, step) for name in lists[-1]}
            self.report([reading(n, v, at) for n, v in values.items() if v is not ...])
        return lists


def near_twenty(name, step):
    phase = sum(name.encode())
    return 20 + 0.5 * math.sin(step / 7) + 0.2 * math.sin(step * (1 + phase % 5) / 3 + phase)


def reading(location, value, time=None):
    return {"location": location, "value": value} | ({} if time is None else {"time": time})


def rounds(names, steps, *, first=0, pace=60):
    """Every location's reading at each step."""
    return [
        reading(name, near_twenty(name, step), START + step * pace)
        for step in range(first, first + steps)
        for name in names
    ]


def counts(receipt):
    return receipt["accepted"], receipt["duplicate"], receipt["late"], len(receipt["rejected"])
