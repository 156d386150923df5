"""Real Redis servers on loopback: alone, behind Sentinel, and as a Cluster."""

import contextlib
import re
import shutil
import subprocess
from urllib.parse import quote, urlencode

import pytest
import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

from service.redis.install import find_server
from tests.support.processes import ROOT, Process, free_port, wait_until

# Holds every character that has a meaning in a URL.
PASSWORD = "s3cret/@:,?#%"
SENTINEL_PASSWORD = "w4tcher&="
_SERVER_ACL, _SENTINEL_ACL = re.findall(
    r"^user raptor on >PASSWORD (.*)",
    (ROOT / "docs/guides/deployment.md").read_text(),
    re.MULTILINE,
)
_QUICK_REPLICATION = {"repl_diskless_sync_delay": 0, "masterauth": PASSWORD}


def program(name):
    """The program on PATH. For a missing Redis, the Valkey that the service installs stands in."""
    if name == "redis-server" and not shutil.which(name):
        return find_server()
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1, which serves as its own authority."""
    folder.mkdir(parents=True, exist_ok=True)
    certificate, key = folder / "tls.crt", folder / "tls.key"
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    command = [program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class RedisServer(Process):
    """One durable server behind a password. Other keywords are its settings.

    With `tls`, a certificate and its key, it speaks only TLS and wants that certificate back.
    """

    def __init__(self, folder, *, name="redis-server", tls=None, password=PASSWORD, **settings):
        self.port = free_port()
        self.folder = folder / str(self.port)
        self.folder.mkdir(parents=True)
        self._password = password
        self.tls_options = {}
        lines = {"bind": "127.0.0.1", "port": self.port, "requirepass": password}
        if tls:
            certificate, key = map(str, tls)
            self.tls_options = {
                "ssl_ca_certs": certificate,
                "ssl_certfile": certificate,
                "ssl_keyfile": key,
            }
            lines |= {
                "port": 0,
                "tls_port": self.port,
                "tls_cert_file": certificate,
                "tls_key_file": key,
                "tls_ca_cert_file": certificate,
                "tls_replication": "yes",
                "tls_cluster": "yes",
            }
        self.config = self.folder / "redis.conf"
        lines |= self.role_settings() | settings
        self.config.write_text("".join(f"{k.replace('_', '-')} {v}\n" for k, v in lines.items()))
        super().__init__([program(name), self.config], self.folder / "log", cwd=self.folder)

    def role_settings(self):
        durable = {"appendonly": "yes", "appendfsync": "always", "save": '""'}
        return durable | _QUICK_REPLICATION | {"user": f"raptor on >{PASSWORD} {_SERVER_ACL}"}

    @property
    def url(self):
        return url_of("", [self])

    def client(self):
        return redis.Redis(
            "127.0.0.1",
            self.port,
            password=self._password,
            ssl=bool(self.tls_options),
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            **self.tls_options,
        )

    def ask(self, *command):
        with self.client() as client:
            return client.execute_command(*command)

    def is_ready(self):
        with contextlib.suppress(redis.ConnectionError):
            return self.ask("PING")

    def is_primary(self):
        return self.ask("ROLE")[0] == b"master"

    def replicas_online(self):
        info = self.ask("INFO", "replication")
        return sum(info[f"slave{i}"]["state"] == "online" for i in range(info["connected_slaves"]))

    @contextlib.contextmanager
    def followed(self, replicas=1):
        """Yields new replicas of this server, once they are online."""
        options = {"name": self.command[0], "replicaof": f"127.0.0.1 {self.port}"}
        with contextlib.ExitStack() as stack:
            servers = [
                stack.enter_context(RedisServer(self.folder, **options)) for _ in range(replicas)
            ]
            wait_until(lambda: self.replicas_online() == replicas)
            yield servers


class _SentinelServer(RedisServer):
    def __init__(self, folder, primary, down_after, **options):
        super().__init__(folder, password=SENTINEL_PASSWORD, **options)
        self.command.append("--sentinel")
        with self.config.open("a") as config:
            config.write(
                f"sentinel monitor raptor 127.0.0.1 {primary.port} 2\n"
                f"sentinel auth-pass raptor {PASSWORD}\n"
                f"sentinel down-after-milliseconds raptor {down_after}\n"
                "sentinel failover-timeout raptor 4000\n"
            )

    def role_settings(self):
        return {"user": f"raptor on >{SENTINEL_PASSWORD} {_SENTINEL_ACL}"}


def restricted(url):
    """The same servers, for a user who has exactly the ACL that the manual gives."""
    url = url.replace("://:", "://raptor:")
    return url.replace("sentinel_password=", "sentinel_username=raptor&sentinel_password=")


def url_of(topology, servers, path="", **options):
    options |= servers[0].tls_options
    scheme = ("rediss" if servers[0].tls_options else "redis") + topology
    hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers)
    return f"{scheme}://:{quote(PASSWORD, safe='')}@{hosts}{path}?{urlencode(options)}"


class _Group(contextlib.ExitStack):
    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self


class SentinelGroup(_Group):
    """A primary, its replicas, and three Sentinels with a password of their own.

    `hurried` Sentinels talk more often, and so depose an old primary in two seconds, not ten.
    """

    def __init__(self, folder, *, replicas=1, down_after=1500, hurried=False, **options):
        super().__init__()
        self._hurried = hurried
        first = RedisServer(folder, **options)
        self.servers = [first] + [
            RedisServer(folder, replicaof=f"127.0.0.1 {first.port}", **options)
            for _ in range(replicas)
        ]
        self.sentinels = [_SentinelServer(folder, first, down_after, **options) for _ in range(3)]
        self.url = url_of(
            "+sentinel", self.sentinels, "/raptor", sentinel_password=SENTINEL_PASSWORD
        )

    def start(self):
        for server in self.servers:
            self.enter_context(server)
        wait_until(lambda: self.servers[0].replicas_online() == len(self.servers) - 1)
        for sentinel in self.sentinels:
            self.enter_context(sentinel)
            if self._hurried:
                sentinel.ask("SENTINEL", "DEBUG", "PUBLISH-PERIOD", 300, "INFO-PERIOD", 1000)
        self.wait_until_whole()

    def primary(self, key=None):
        _, port = self.sentinels[-1].ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "raptor")
        return next(server for server in self.servers if server.port == int(port))

    def wait_until_whole(self):
        """Until every replica follows the primary, and every Sentinel is ready to fail over."""

        def sees_all(sentinel):
            with sentinel.client() as client:
                primary = client.sentinel_master("raptor")
                replicas = client.sentinel_slaves("raptor")
            healthy = [
                (r["flags"], r["master-link-status"], r["master-port"])
                == ("slave", "ok", primary["port"])
                for r in replicas
            ]
            return (
                primary["flags"] == "master"
                and primary["port"] == self.primary().port
                and primary["num-other-sentinels"] == 2
                and sum(healthy) == len(self.servers) - 1
            )

        wait_until(
            lambda: (
                self.primary().replicas_online() == len(self.servers) - 1
                and all(map(sees_all, self.sentinels))
            ),
            ignoring=redis.RedisError,
        )


class ClusterGroup(_Group):
    """Three primaries that share the slots, and with `replicated`, a replica of each."""

    def __init__(self, folder, *, replicated=False, **options):
        super().__init__()
        options |= {"cluster_enabled": "yes", "cluster_node_timeout": 2000}
        self._bus_ports = [free_port() for _ in range(6 if replicated else 3)]
        self.servers = [RedisServer(folder, cluster_port=bus, **options) for bus in self._bus_ports]
        self.url = url_of("+cluster", self.servers[:2])

    def start(self):
        for epoch, server in enumerate(self.servers, 1):
            self.enter_context(server).ask("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for i, server in enumerate(self.servers[:3]):
            server.ask("CLUSTER", "ADDSLOTSRANGE", 16384 * i // 3, 16384 * (i + 1) // 3 - 1)
        for i, server in enumerate(self.servers):
            for other, bus in zip(self.servers[:i], self._bus_ports, strict=False):
                server.ask("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        for primary, replica in zip(self.servers, self.servers[3:], strict=False):
            follow = ("CLUSTER", "REPLICATE", primary.ask("CLUSTER", "MYID"))
            wait_until(lambda r=replica, f=follow: r.ask(*f), ignoring=redis.ResponseError)
        self.wait_until_whole()

    def wait_until_whole(self):
        def sees_all(server):
            return (
                b"cluster_state:ok" in server.ask("CLUSTER", "INFO")
                and server.ask("CLUSTER", "NODES").count(b"slave") == len(self.servers) - 3
                and (len(self.servers) == 3 or not server.is_primary() or server.replicas_online())
            )

        wait_until(lambda: all(map(sees_all, self.servers)), ignoring=redis.RedisError)

    def primary(self, key):
        slot = key_slot(key.encode())
        guide = next(server for server in self.servers if server.popen.poll() is None)
        ranges = guide.ask("CLUSTER", "SLOTS")
        port = next(owner[1] for first, last, owner, *_ in ranges if first <= slot <= last)
        return next(server for server in self.servers if server.port == port)

    @contextlib.contextmanager
    def moving_slot(self, key):
        """Reshard the slot of `key`. Inside the block, the function it yields moves one key."""
        slot = key_slot(key.encode())
        source = self.primary(key)
        target = next(s for s in self.servers if s is not source and s.is_primary())
        source_id, target_id = (server.ask("CLUSTER", "MYID") for server in (source, target))
        target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)

        def move(name):
            source.ask("MIGRATE", "127.0.0.1", target.port, name, 0, 5000, "AUTH", PASSWORD)

        yield move
        while names := source.ask("CLUSTER", "GETKEYSINSLOT", slot, 1):
            move(names[0])
        for server in (target, source):
            server.ask("CLUSTER", "SETSLOT", slot, "NODE", target_id)
