"""Moves the clock that a build reads, with libfaketime."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.backends.root_resolver import RootResolver
from wheelproof.backends.sandbox_tools import SandboxTools
from wheelproof.environments.commands import BindMount, Command, Environment, Invocation
from wheelproof.environments.rootspec import PackageSet, RootSpec
from wheelproof.locking.locker import Locker
from wheelproof.plan.plan import Plan
from wheelproof.sources.repositories import Repositories
from wheelproof.store.cache import DAY
from wheelproof.store.trees import copy_tree
from wheelproof.targets.architectures import host_architecture

CLOCK_SHIFT = 398 * DAY + 7 * 3600 + 13 * 60
"""Enough to change the year, the month, the weekday and the hour."""
_LIBRARY = "libfaketime.so.1"
_SETTINGS = (
    f"FAKETIME=+{CLOCK_SHIFT}",
    "FAKETIME_DONT_FAKE_MONOTONIC=1",
    "NO_FAKE_STAT=1",
    "FAKE_UTIME=0",
)


def with_later_clock(environment: Environment, plan: Plan, repos: Repositories) -> Environment:
    package_sets = []
    for arch in dict.fromkeys((plan.arch.name, host_architecture().name)):
        package_sets.append(
            PackageSet(
                arch,
                arch,
                ("libfaketime",),
                omit=("*",),
                suite=plan.base.suite,
                only=(f"*/{_LIBRARY}",),
            )
        )
    # libfaketime is no input of the wheel, so the cell's lock does not hold it.
    resolver = RootResolver(plan.base, repos, Locker({}, repos.cache, offline=repos.offline))
    resolved = resolver.resolve("clock", RootSpec(tuple(package_sets)))
    root = SandboxTools(plan.arch, plan.cell.python, resolver).root_builder().root(resolved)

    folder = repos.cache.lasting_scratch()
    copy_tree(root / "usr", folder)
    for library in folder.rglob(_LIBRARY):
        # Its clock_nanosleep makes Python's time.sleep fail. Renamed, it gives way to libc's.
        data = library.read_bytes()
        library.write_bytes(data.replace(b"\0clock_nanosleep\0", b"\0_lock_nanosleep\0", 1))
    return _LaterEnvironment(environment, folder)


@dataclass(frozen=True)
class _LaterEnvironment:
    inner: Environment
    faketime: Path

    @property
    def key(self) -> str:
        return self.inner.key

    @property
    def sysroot(self) -> Path:
        return self.inner.sysroot

    @property
    def site_folders(self) -> Sequence[Path]:
        return self.inner.site_folders

    @property
    def native_python(self) -> str | None:
        return self.inner.native_python

    def locate(self, bind: BindMount) -> str:
        return self.inner.locate(bind)

    def invocation(self, command: Command, scratch: Path) -> Invocation:
        bind = BindMount("wheelproof/clock", self.faketime)
        # The dynamic linker reads $LIB as its own architecture's folder, so this serves both.
        preload = f"LD_PRELOAD={self.locate(bind)}/$LIB/faketime/{_LIBRARY}"
        argv = ("env", preload, *_SETTINGS, *command.argv)
        command = dataclasses.replace(command, argv=argv, binds=(*command.binds, bind))
        return self.inner.invocation(command, scratch)
