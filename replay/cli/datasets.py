"""`raptor-replay datasets`: list the datasets that can be loaded by name."""

from replay.cli import options, terminal
from replay.datasets import DATASETS


def datasets(as_json: options.Json = False) -> None:
    """List the named datasets, who published them, and whether each is on disk."""
    listed = [
        {
            "name": name,
            "title": dataset.title,
            "credit": dataset.credit,
            "k": dataset.k,
            "on_disk": dataset.on_disk(),
        }
        for name, dataset in DATASETS.items()
    ]
    if as_json:
        terminal.show_json({"datasets": listed})
        return
    for each in listed:
        terminal.show(f"{each['name']} ({'on disk' if each['on_disk'] else 'not on disk'})", "bold")
        terminal.show(f"  {each['title']}; k = {each['k']}")
        terminal.show(f"  {each['credit']}")
