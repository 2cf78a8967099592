"""What the pipeline may ask of a backend."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from wheelproof.environments.commands import Environment
from wheelproof.environments.roots import Wheel
from wheelproof.environments.rootspec import ResolvedRoot
from wheelproof.locking.blockers import Blocker
from wheelproof.sources.pins import Pin
from wheelproof.targets.architectures import Architecture
from wheelproof.targets.target import Target


class Backend(Protocol):
    """Makes the environments of one plan. Its constructor refuses options that it cannot honour."""

    @property
    def target(self) -> Target:
        """The Python and the machine that its environments have."""

    @property
    def tools_target(self) -> Target | None:
        """In a cross build, the machine whose wheels of cmake and its like are used."""

    def require(self) -> None:
        """Raise BlockedError if this host cannot run its environments."""

    def require_cuda(self) -> None:
        """Raise BlockedError if the plan's CUDA toolkit cannot be had, or cannot serve its GPUs."""

    def deviations(self) -> list[str]:
        """The protection that its environments lack on this host."""

    def providers(self) -> Mapping[str, str]:
        """The recipe's providers, as far as they apply here."""

    def supplied(self, name: str, provider: str) -> Pin:
        """The version of the Python package `name` that a provider other than an index has."""

    def build_root(
        self, tree: Path, packages: Sequence[Pin]
    ) -> tuple[ResolvedRoot, tuple[Blocker, ...]]:
        """The system packages and compilers that build `tree` with these Python packages."""

    def run_root(self, packages: Sequence[Pin], *, for_tests: bool = False) -> ResolvedRoot:
        """The system packages on which the wheel, or its tests, and these Python packages run."""

    def tool_downloads(self) -> list[Pin]:
        """The files of wheelproof's own tools that this host needs."""

    def resolve_tools(self, host: Architecture) -> None:
        """Resolve all of wheelproof's own tools for that kind of host, for a lock."""

    def create(self, root: ResolvedRoot, wheels: Sequence[Wheel]) -> Environment:
        """An environment with these wheels installed."""

    def with_native_python(self, environment: Environment, root: ResolvedRoot) -> Environment:
        """The build environment of that root. In a cross build, it gains the host's Python."""

    def preparations(
        self, root: ResolvedRoot, wheels: Sequence[Wheel]
    ) -> Sequence[Callable[[], object]]:
        """The parts of `create` that can be done beforehand, in any order and any thread."""

    def old_glibc_root(self) -> ResolvedRoot | None:
        """A root with a real glibc no newer than the plan's, if one can be had."""

    def create_on_old_glibc(self, root: ResolvedRoot, wheels: Sequence[Wheel]) -> Environment:
        """As `create`, for that root. It has the libraries that C++, Rust and ctypes need."""

    def with_large_pages(self, environment: Environment) -> Environment:
        """The same environment under a real kernel with 64 KiB pages."""

    def package_holding(self, root: ResolvedRoot, path: str) -> Pin | None:
        """The package that put the file at this absolute path into `root`."""

    def patcher(self) -> Environment:
        """An environment that has GNU patch."""

    def git(self) -> Environment:
        """An environment that has git and sh."""
