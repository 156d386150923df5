"""The Lua scripts, and the versions that every script on a network's keys checks first."""

from importlib import resources

from service.redis import Script

FORMAT = 1
"""The layout of what is stored. Raising it needs a tested migration."""
MATHS = 1
"""Raise it when the same journal folds to a different state: older workers then stand down."""


def _source(name: str) -> str:
    return (resources.files(__package__) / "lua" / f"{name}.lua").read_text("utf-8")


def on_network(name: str) -> Script:
    """A script that starts with the prelude, after its flags if it has any."""
    first_line, rest = _source(name).split("\n", 1)
    return Script("\n".join([first_line, _source("prelude"), rest]))


SYNC = on_network("sync")
SAVE_CHECKPOINT = on_network("save_checkpoint")
ARCHIVE = on_network("archive")
SAVE_FIELD = on_network("save_field")
TRIM_HISTORY = on_network("trim_history")
DELETE = on_network("delete")
REGISTER = Script(_source("register"))
ACCOUNT = Script(_source("account"))
ADD_KEY = Script(_source("add_key"))
FIND_KEY = Script(_source("find_key"))
REVOKE_KEYS = Script(_source("revoke_keys"))
STAGE = Script(_source("stage"))
STAGE_EVEN_IF_FULL = Script(_source("stage").replace("#!lua", "#!lua flags=allow-oom"))
RESTORE = on_network("restore")
