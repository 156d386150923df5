"""The manual's commands work as written, and its links lead somewhere.

`sh` and `python` blocks run in page order, against a fresh service. `console` blocks do not run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import ROOT
from tests.support.service import Service

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERPRETERS = {"sh": ["bash", "-e", "-o", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def scripts(page):
    """One script a language, so that a block may use what an earlier one defined."""
    found = {}
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S):
        found[language] = found.get(language, "") + code
    return found


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page)], ids=lambda p: p.name)
def test_a_pages_commands_work(page, tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    (work / "examples").symlink_to(ROOT / "examples")
    (work / ".venv").symlink_to(sys.prefix)
    (work / ".curlrc").write_text("fail\nsilent\nshow-error\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with Service(tmp_path) as service:
        env = os.environ | {"PATH": path, "CURL_HOME": str(work)}
        for language, code in scripts(page).items():
            code = re.sub(r"(localhost|127\.0\.0\.1):8000", f"127.0.0.1:{service.port}", code)
            done = subprocess.run(
                [*INTERPRETERS[language], code],
                cwd=work,
                env=env,
                capture_output=True,
                text=True,
                timeout=600,
            )
            assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
