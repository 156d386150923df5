"""Write a command's output file, so that it is never left half finished."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from replay.cli.terminal import tell
from replay.errors import ReplayError


@contextmanager
def writing(path: Path | None) -> Iterator[TextIO | None]:
    """Yield a temporary file, and rename it to `path` if the block succeeds.

    Enter the block before the work starts, so that a bad path is reported at once.
    """
    if path is None:
        yield None
        return
    if path.exists() and not path.is_file():
        raise ReplayError(f"{path} is not a file; give the name of a file to write")
    target = path.resolve()
    draft = target.with_name(f".replay-{secrets.token_hex(4)}.partial")
    try:
        file = draft.open("x", encoding="utf-8", errors="replace", newline="")
    except OSError as error:
        raise ReplayError(
            f"cannot write {path}: {error.strerror}; choose another folder"
        ) from error
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    tell(f"Wrote {path}")
