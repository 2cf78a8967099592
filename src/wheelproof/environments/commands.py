"""The interface through which stages run things: an environment, a command, and its folders."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

_REFERENCE = re.compile(r"\$(?:(\$|\w+)|\{(\w+)\})")


@dataclass(frozen=True)
class BindMount:
    """A file or folder of the host that a command may see. The sandbox shows it at `/name`."""

    name: str
    path: Path
    writable: bool = False


@dataclass(frozen=True)
class Command:
    """Paths in it are the environment's own: get them from `Environment.locate`."""

    argv: tuple[str, ...]
    cwd: str
    binds: tuple[BindMount, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    """In a value, $NAME is one of the environment's variables, or an earlier one of these."""
    loopback: bool = False
    """Whether its processes must reach each other over TCP."""


@dataclass(frozen=True)
class Invocation:
    """What the host must start."""

    argv: Sequence[str]
    variables: Mapping[str, str]
    cwd: Path | None = None


class Environment(Protocol):
    """Somewhere to run commands, with `python` and a set of installed wheels on its PATH."""

    @property
    def key(self) -> str:
        """Changes whenever what a command can see does."""

    @property
    def sysroot(self) -> Path:
        """The host's path to its root file system."""

    @property
    def site_folders(self) -> Sequence[Path]:
        """The host's paths to its installed Python packages, in the order of import."""

    @property
    def native_python(self) -> str | None:
        """In a cross build, the host's Python, if it can stand in for the target's."""

    def locate(self, bind: BindMount) -> str:
        """The path at which a command sees `bind`."""

    def invocation(self, command: Command, scratch: Path) -> Invocation:
        """`scratch` is an empty folder that lasts as long as the command."""


def expand(base: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """`base` with `added` over it. As in a shell, an unset $NAME is empty; $$ is a dollar sign."""
    variables = dict(base)

    def value_of(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        if name == "$":
            return "$"
        return variables.get(name, "")

    for name, value in added.items():
        variables[name] = _REFERENCE.sub(value_of, value)
    return variables
