"""A real Prometheus, with the configuration and the rules in deploy/."""

import re

import httpx

from tests.support.processes import ROOT, Process, free_port, wait_until
from tests.support.redis_servers import program
from tests.support.service import answers


class Prometheus(Process):
    """Its intervals and waits are shortened to a second. `key` is the service's, if it has one."""

    def __init__(self, folder, service, key=None):
        folder = folder / "prometheus"
        folder.mkdir()
        for name in ("prometheus.yml", "alerts.yml"):
            text = (ROOT / "deploy" / name).read_text()
            text = re.sub(r"(_interval|for): \d+[sm]", r"\1: 1s", text)
            text = text.replace("localhost:8000", f"127.0.0.1:{service.port}")
            if key:
                text = text.replace("# authorization:", "authorization:")
                text = text.replace("/etc/prometheus", str(folder))
                (folder / "raptor.key").write_text(key)
            (folder / name).write_text(text)
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
        options.append(f"--web.listen-address={address}")
        super().__init__([program("prometheus"), *options], folder / "log")

    def is_ready(self):
        return answers(f"{self.url}/-/ready")

    def query(self, expression):
        """The labels and the value of each series, now."""
        found = self._get("query", query=expression)["result"]
        return [(each["metric"], float(each["value"][1])) for each in found]

    def firing(self, name=None):
        """Each alert's `labels`, `annotations` and `activeAt`, which changes if it resolves."""
        alerts = (each for each in self._get("alerts")["alerts"] if each["state"] == "firing")
        return [each for each in alerts if name in (None, each["labels"]["alertname"])]

    def wait_for(self, name):
        return wait_until(lambda: self.firing(name))

    def _get(self, path, **query):
        url = f"{self.url}/api/v1/{path}"
        reply = httpx.get(url, params=query, trust_env=False, verify=False, timeout=30)
        return reply.raise_for_status().json()["data"]
