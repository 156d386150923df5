"""The faults. Each does its harm, lets it last, and then does only what a supervisor would."""

import contextlib
import os
import signal
import time
from dataclasses import dataclass
from random import Random

import psutil

from tests.support.processes import wait_until
from tests.support.redis_servers import SentinelGroup
from tests.system.faults.traffic import POLLED, PUSHED, Traffic

REDIS_TIMEOUT_SECONDS = 1.0


@dataclass
class Site:
    """All that can be broken, and the source of every choice."""

    redis: object
    replicas: list
    relays: list
    traffic: Traffic
    chance: Random

    def pick_primary(self):
        self.key = f"{{{self.chance.choice([POLLED, PUSHED])}}}"
        return self.redis.primary(self.key)

    def followers_of(self, primary):
        ports = {int(port) for _, port, _ in primary.ask("ROLE")[2]}
        return [server for server in self.redis.servers if server.port in ports]

    def linger(self, at_least=0.0):
        """A fault's length is part of the fault, so this is a sleep and not a wait."""
        time.sleep(at_least + self.chance.uniform(0.3, 0.8))

    def wait_for_successor(self, old):
        wait_until(lambda: self.redis.primary(self.key) is not old)


def kill_worker(site):
    """Each in turn, since either may hold the gateways' connections. uvicorn replaces them."""
    replica = site.replicas[0]
    for victim in replica.workers():
        started = replica.output.count("startup complete")
        # Frozen first, so that it dies with requests in hand: an idle one's death goes unfelt.
        # Its supervisor is held too, or it would wait 30 s for the answer to a health check.
        os.kill(replica.pid, signal.SIGSTOP)
        os.kill(victim, signal.SIGSTOP)
        time.sleep(0.5)
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda pid=victim: has_ended(psutil.Process(pid)))
        os.kill(replica.pid, signal.SIGCONT)
        wait_until(lambda dead=victim: len(set(replica.workers()) - {dead}) == 2)
        wait_until(lambda n=started: replica.output.count("startup complete") > n)
        site.linger()


def kill_replica(site):
    replica = site.chance.choice(site.replicas)
    replica.kill()
    site.linger()
    replica.start()


def drop_http_replies(site):
    relay = site.chance.choice(site.relays)
    before = relay.replies_lost
    relay.lose_replies = True
    site.linger()
    wait_until(lambda: relay.replies_lost >= before + 20)
    relay.lose_replies = False


def drop_redis_replies(site):
    """Connections are cut while their writes, already applied, wait for the replica."""
    primary = site.pick_primary()
    for _ in range(8):
        with stalled(site.followers_of(primary)):
            time.sleep(site.chance.uniform(0.02, 0.1))
            primary.ask("CLIENT", "KILL", "TYPE", "normal")
        time.sleep(site.chance.uniform(0.02, 0.1))


def kill_redis(site):
    """It is back, from its AOF, before a failover would begin."""
    primary = site.pick_primary()
    primary.kill()
    site.linger()
    primary.start()


def lose_redis_replica(site):
    """It stays away until the service has given up on it."""
    replica = site.followers_of(site.pick_primary())[0]
    replica.kill()
    site.linger()
    site.traffic.wait_until_served()
    replica.start()


def stall_redis(site):
    """For longer than the service waits, and at times long enough for a failover."""
    with site.pick_primary().stalled():
        site.linger(REDIS_TIMEOUT_SECONDS * site.chance.choice([1, 3]))


def fill_memory(site):
    primary = site.pick_primary()
    ballast = f"{site.key}ballast"
    used = primary.ask("INFO", "memory")["used_memory"]
    primary.ask("SETRANGE", ballast, 8_000_000, "x")
    primary.ask("CONFIG", "SET", "maxmemory", used + 4_000_000)
    site.linger()
    primary.ask("DEL", ballast)
    primary.ask("CONFIG", "SET", "maxmemory", 0)


def planned_failover(site):
    """The old primary stays up, and under Sentinel takes writes for a while after it is deposed."""
    primary = site.pick_primary()
    if isinstance(site.redis, SentinelGroup):
        order = site.redis.sentinels[0], "SENTINEL", "FAILOVER", "raptor"
    else:
        order = site.followers_of(primary)[0], "CLUSTER", "FAILOVER"
    order[0].ask(*order[1:])
    site.wait_for_successor(primary)


def lagging_failover(site):
    """The worst case: the primary dies holding writes that its replica never got."""
    primary = site.pick_primary()
    with stalled(site.followers_of(primary)):
        primary.ask("CLIENT", "KILL", "TYPE", "replica")
        site.linger()
        primary.kill()
    site.wait_for_successor(primary)
    primary.start()


def has_ended(process):
    return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1


@contextlib.contextmanager
def stalled(servers):
    with contextlib.ExitStack() as stack:
        for server in servers:
            stack.enter_context(server.stalled())
        yield


# A gateway's own connection may break only under these. Under the rest it must get a 503.
CUT_CONNECTIONS = [kill_worker, kill_replica, drop_http_replies]
HARMS = [
    *CUT_CONNECTIONS,
    drop_redis_replies,
    kill_redis,
    lose_redis_replica,
    stall_redis,
    fill_memory,
    planned_failover,
    lagging_failover,
]
