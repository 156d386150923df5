"""/metrics, as Prometheus's own parser reads it."""

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, client, headers=None, **query):
        text = client.get("/metrics", params=query, headers=headers).raise_for_status().text
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def by(self, name, label):
        return {s.labels[label]: s.value for s in self.samples if s.name == f"raptor_{name}"}

    def total(self, name, **labels):
        named = (s for s in self.samples if s.name == f"raptor_{name}")
        return sum(s.value for s in named if labels.items() <= s.labels.items())
