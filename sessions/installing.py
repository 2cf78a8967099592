"""Installs into a session's virtualenv, under the committed constraints."""

from __future__ import annotations

import hashlib

import nox

from sessions import ROOT

CONSTRAINTS = "sessions/constraints.txt"
THIS_CHECKOUT = ("--editable", ".")

_WRITE_FILE = "import pathlib, sys; pathlib.Path(sys.argv[1]).write_text(sys.argv[2])"


def dependency_group(name: str) -> tuple[str, ...]:
    return nox.project.dependency_groups(nox.project.load_toml(ROOT / "pyproject.toml"), name)


def install(session: nox.Session, *requirements: str) -> None:
    """Like `session.install`, but it skips pip, which takes seconds, if no input has changed."""
    if session.venv_backend == "none":
        return  # --no-venv: the caller's own environment has everything
    # pip compiles nothing below. With this set, as in many containers, each start would compile.
    session.env["PYTHONDONTWRITEBYTECODE"] = None
    inputs = hashlib.sha256(repr((str(ROOT), requirements)).encode())
    for name in ("pyproject.toml", CONSTRAINTS):
        inputs.update((ROOT / name).read_bytes())
    stamp = ROOT / session.virtualenv.location / "installed-inputs"
    if stamp.exists() and stamp.read_text() == inputs.hexdigest():
        return
    session.install("--no-compile", "--constraint", CONSTRAINTS, *requirements)
    # `nox --no-install` skips this together with the installation.
    session.run_install("python", "-c", _WRITE_FILE, stamp, inputs.hexdigest(), log=False)
