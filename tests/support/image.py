"""Carries out the Dockerfile's own instructions in a folder, with no Docker engine."""

import json
import os
import re
import shlex
import shutil
import string
import sys
from pathlib import Path

from tests.support.installs import outside_environment, run
from tests.support.processes import ROOT

# The Python that stands in for the base image's. Any user must be able to run it.
IMAGE_PYTHON = os.environ.get("IMAGE_PYTHON")


def stages():
    """Each stage's instructions, after those of the stage that it builds on."""
    found = {}
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    for verb, rest in re.findall(r"^([A-Z]+) +(.*)", text, re.MULTILINE):
        if verb == "FROM":
            base, _, name = rest.split()
            stage = found[name] = list(found.get(base, []))
        else:
            stage.append((verb, rest))
    return found


class Image:
    """A stage, with its /opt inside `folder`."""

    def __init__(self, target, folder):
        self.opt = folder / "opt"
        self.settings = {}
        self._folder = self._workdir = folder
        base = folder / "base"
        base.mkdir(exist_ok=True)
        (base / "python").unlink(missing_ok=True)
        (base / "python").symlink_to(Path(IMAGE_PYTHON or sys.executable).resolve())
        self.env = {"PATH": f"{base}:/usr/bin:/bin"}
        for verb, rest in stages()[target]:
            self._carry_out(verb, rest.replace("/opt/", f"{self.opt}/"))

    @property
    def entrypoint(self):
        return json.loads(self.settings["ENTRYPOINT"])

    def container(self, **environment):
        """Popen's options for a process in the image: as its user, if we can become another."""
        options = {"env": self.env | environment, "cwd": self._folder}
        if os.geteuid() == 0 and IMAGE_PYTHON:
            user, group = map(int, self.settings["USER"].split(":"))
            options |= {"user": user, "group": group, "extra_groups": []}
        return options

    def _carry_out(self, verb, rest):
        if verb == "RUN":
            # The base image has no compiler.
            env = outside_environment(**self.env, CC="false", CXX="false")
            run("/bin/sh", "-c", rest, cwd=self._workdir, env=env, umask=0o022)
        elif verb == "ENV":
            for name, _, value in (pair.partition("=") for pair in shlex.split(rest)):
                self.env[name] = string.Template(value).substitute(self.env)
        elif verb == "WORKDIR":
            self._workdir = Path(rest)
            self._workdir.mkdir(parents=True)
        elif verb == "COPY" and rest.startswith("--from="):
            stage, kept, target = rest.removeprefix("--from=").split()
            assert kept == target, "a virtual environment cannot be moved"
            Image(stage, self._folder)
            for path in set(self.opt.iterdir()) - {Path(kept)}:
                shutil.rmtree(path)
        elif verb == "COPY":
            *sources, target = rest.split()
            for source in sources:
                assert f"!{source}" in (ROOT / ".dockerignore").read_text().split()
                copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
                copy(ROOT / source, self._workdir / target)
        else:
            self.settings[verb] = rest
