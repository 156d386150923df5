"""The Lua scripts, and the versions that every script on a network's keys checks first."""

from importlib import resources

from service.redis import Script

FORMAT = 2
"""The version of the layout in Redis. Raising it needs a tested migration."""
MATHS = 4
"""The version of the rules that turn a journal into a state. Raise it if the same journal would now
give a different state. Once a newer worker has written to a network, older ones answer 503.
"""


def _source(name: str) -> str:
    return (resources.files(__package__) / "lua" / f"{name}.lua").read_text("utf-8")


def _on_network(source: str) -> Script:
    """Adds prelude.lua to a script. It goes after the first line, where Redis expects any flags."""
    first_line, rest = source.split("\n", 1)
    return Script("\n".join([first_line, _source("prelude"), rest]))


SYNC = _on_network(_source("sync"))
SYNC_EVEN_IF_FULL = _on_network("#!lua flags=allow-oom\n" + _source("sync"))
ADD_PIECES = _on_network(_source("add_pieces"))
SAVE_CHECKPOINT = _on_network(_source("save_checkpoint"))
SAVE_MODEL = _on_network(_source("save_model"))
MIGRATE = _on_network(_source("migrate"))
RESTORE = _on_network(_source("restore"))
DELETE = _on_network(_source("delete"))
STAGE = Script(_source("stage"))
REGISTER = Script(_source("register"))
ACCOUNT = Script(_source("account"))
ADD_KEY = Script(_source("add_key"))
FIND_KEY = Script(_source("find_key"))
REVOKE_KEYS = Script(_source("revoke_keys"))
