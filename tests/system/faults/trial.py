"""One run: set the site up, start the traffic, do the harm, and check."""

import contextlib
import functools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.support.redis_servers import ClusterGroup, SentinelGroup, restricted
from tests.support.relay import Relay
from tests.support.service import Service
from tests.system.faults.checker import Episode, check, view_of
from tests.system.faults.harms import HARMS, REDIS_TIMEOUT_SECONDS, Site, kill_worker
from tests.system.faults.traffic import Record, Traffic

STORES = {
    "sentinel": SentinelGroup,
    "sentinel-two-replicas": functools.partial(SentinelGroup, replicas=2),
    "cluster": functools.partial(ClusterGroup, replicated=True),
}
PLANTS = {
    "no-wait": "the service acknowledges without waiting for Redis's replica",
    "no-retry-key": "gateways resend untimed readings with no Idempotency-Key",
    "split-brain": "the two replicas use different databases (Sentinel only)",
}


class Outcome(NamedTuple):
    record: Record
    episodes: list
    views: list
    broken: dict


def run_trial(
    folder, *, seed, rounds=1, harms=HARMS, store="sentinel", wait=None, plant=None, **options
):
    """Each round does every harm once, in an order drawn from the seed."""
    chance = random.Random(seed)
    plan = [harm for _ in range(rounds) for harm in chance.sample(harms, len(harms))]
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(STORES[store](folder, **options))

        def start_replica(url=redis.url, workers=1):
            settings = {"redis_timeout": REDIS_TIMEOUT_SECONDS}
            if plant == "no-wait" or wait is not None:
                settings["wait_for_replicas"] = wait or 0
            service = Service(folder, redis_url=restricted(url), workers=workers, **settings)
            return stack.enter_context(service)

        other_url = redis.url.replace("?", "/1?") if plant == "split-brain" else redis.url
        replicas = [start_replica(workers=1 + (kill_worker in harms)), start_replica(other_url)]
        relays = [stack.enter_context(Relay(replica.port)) for replica in replicas]
        urls = [f"http://127.0.0.1:{relay.port}" for relay in relays]
        traffic = Traffic(urls, seed, retry_keys=plant != "no-retry-key")
        episodes = _endure(traffic, Site(redis, replicas, relays, traffic, chance), plan)

        # A replica that has seen none of it must agree too, from the checkpoint and the journal.
        witnesses = [*replicas, replicas[0], replicas[0], start_replica()]
        views = [view_of(replica, traffic.record) for replica in witnesses]
        broken = check(traffic.record, episodes, views)
        if logs := [replica.output for replica in replicas if "Traceback" in replica.output]:
            broken["crash in the log"] = logs
    return Outcome(traffic.record, episodes, views, broken)


def _endure(traffic, site, plan):
    episodes = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(traffic.run)
        try:
            traffic.wait_until_served()
            for harm in plan:
                site.redis.wait_until_whole()
                site.linger()
                began = time.monotonic()
                harm(site)
                traffic.wait_until_served()
                episodes.append(Episode(harm, began, time.monotonic()))
                if traffic.record.gave_up:
                    break
        finally:
            traffic.stop = True
            running.result()
    return episodes
