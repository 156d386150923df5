from textwrap import dedent

import pytest

from replay.datasets import load
from replay.tables import DataError, ReadOptions


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes or a list of lines as a file, with options as keywords."""

    def read_content(content, name="log.csv", **options):
        if isinstance(content, list):
            content = "\n".join(content) + "\n"
        elif isinstance(content, str):
            content = dedent(content).lstrip("\n")
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, ReadOptions(**options))

    return read_content


@pytest.fixture
def refusal(read):
    """The message with which `read` refuses."""

    def message(*args, **options):
        with pytest.raises(DataError) as raised:
            read(*args, **options)
        return str(raised.value)

    return message
