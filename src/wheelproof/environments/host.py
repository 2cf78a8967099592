"""An environment on the machine itself: a virtualenv, and no protection."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelproof.environments import isolation, launcher
from wheelproof.environments.commands import BindMount, Command, Invocation, expand
from wheelproof.environments.host_inputs import caller_variables
from wheelproof.environments.launch.settings import Launch
from wheelproof.environments.packages import install_wheel
from wheelproof.errors import BlockedError
from wheelproof.store.cache import Cache
from wheelproof.store.trees import remove_tree

_DESCRIBE = "import json, site, sys; print(json.dumps([sys.version, site.getsitepackages()]))"


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: str
    site_folders: tuple[Path, ...]

    @staticmethod
    @functools.cache
    def find(python: str) -> Interpreter:
        """The host's Python of that version: wheelproof's own, else the first on PATH."""
        from virtualenv import session_via_cli

        options = ["--python", python, "--no-seed", "unused"]
        try:
            found = session_via_cli(options, setup_logging=False).interpreter
        except RuntimeError as error:
            message = f"this host has no Python {python}"
            advice = "Install it, choose another --python, or leave out --env host."
            raise BlockedError(message, advice, cause="python-version") from error
        executable = str(found.system_executable)
        version, folders = json.loads(subprocess.check_output([executable, "-I", "-c", _DESCRIBE]))
        return Interpreter(executable, version, tuple(map(Path, folders)))


@dataclass(frozen=True, eq=False)
class Host:
    """Its virtualenv also sees the interpreter's own packages, such as a vendor's torch."""

    key: str
    cache: Cache
    interpreter: Interpreter | None = None
    wheels: Sequence[Path] = ()
    variables: Mapping[str, str] = field(default_factory=caller_variables)
    sysroot: Path = Path("/")

    @property
    def site_folders(self) -> Sequence[Path]:
        assert self.interpreter
        return (*self._venv.glob("lib/python*/site-packages"), *self.interpreter.site_folders)

    @property
    def native_python(self) -> None:
        return None

    def locate(self, bind: BindMount) -> str:
        return str(bind.path)

    def invocation(self, command: Command, scratch: Path) -> Invocation:
        variables = dict(self.variables)
        if self.interpreter:
            path = variables.get("PATH", os.defpath)
            variables["PATH"] = f"{self._venv / 'bin'}{os.pathsep}{path}"
            variables["VIRTUAL_ENV"] = str(self._venv)
            variables["PYTHONNOUSERSITE"] = "1"
        variables = expand(variables, command.variables)
        if sys.platform != "linux":
            return Invocation(command.argv, variables, Path(command.cwd))
        # An engine that is killed leaves its shared memory, which lasts until the next boot.
        launch = Launch(command.argv, variables, command.cwd, host_shared_memory="private")
        if isolation.namespace_problem(False):
            launch = launch._replace(host_shared_memory="watched")
        return launcher.invocation(launch, scratch)

    @functools.cached_property
    def _venv(self) -> Path:
        """A virtualenv cannot move, so it is made for each run and not kept in the cache."""
        from virtualenv import cli_run

        assert self.interpreter
        folder = self.cache.lasting_scratch()
        if os.pathsep in str(folder):  # PATH could not hold it
            folder = Path(tempfile.mkdtemp(prefix="wheelproof-"))
            weakref.finalize(self, remove_tree, folder)
        options = ["--python", self.interpreter.executable, "--no-seed", "--system-site-packages"]
        creator = cli_run([*options, "--activators", "", str(folder)], setup_logging=False).creator
        scheme = {
            "purelib": str(creator.purelib),
            "platlib": str(creator.platlib),
            "scripts": str(creator.script_dir),
            "data": str(folder),
            "headers": str(folder / "include"),
        }
        for wheel in self.wheels:
            install_wheel(wheel, scheme, str(creator.exe))
        return folder
