"""The programs that wheelproof itself needs: QEMU, proot, patch, git and the host's Python."""

from __future__ import annotations

import dataclasses
import platform
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wheelproof import harness
from wheelproof.backends.root_resolver import RootResolver
from wheelproof.environments import isolation
from wheelproof.environments.commands import BindMount, Command
from wheelproof.environments.processes import Limits, execute
from wheelproof.environments.proot import Proot
from wheelproof.environments.roots import RootBuilder
from wheelproof.environments.rootspec import PackageSet, ResolvedRoot, RootSpec
from wheelproof.environments.sandbox import Emulator, Sandbox
from wheelproof.environments.virtual_machine import VirtualMachine
from wheelproof.locking.locker import Locker
from wheelproof.sources.pins import Pin
from wheelproof.store.code import code_digest
from wheelproof.store.keys import digest
from wheelproof.targets.architectures import Architecture, host_architecture
from wheelproof.toolchains import runtime
from wheelproof.toolchains.kernels import large_page_kernel

_BYTECODE_SCRIPT = Path(harness.__file__).with_name("bytecode.py")
# git's local commands need none of its other dependencies, such as Perl and curl.
_GIT_PACKAGES = ("git", "dash", "libc6", "libpcre2-8-0", "zlib1g")
_GIT_FILES = ("*bin/git", "*bin/dash", "*bin/sh", "*.so*")


@dataclass(frozen=True)
class SandboxTools:
    arch: Architecture
    python: str
    resolver: RootResolver

    def resolve_all(self, host: Architecture) -> None:
        """Resolve each tool that such a host could need, so that a lock holds it."""
        self._patch_root(host)
        if host.name in isolation.PROOT_HOSTS:
            self._proot_root(host)
        if host != self.arch:
            self._qemu_root(host)
        self._native_python_root(host)

    def roots(self, *, cross: bool) -> list[ResolvedRoot]:
        """The tools that this host needs."""
        host = host_architecture()
        emulated = self.arch != host
        roots = [self._patch_root(host)]
        if emulated:
            roots.append(self._qemu_root(host))
        if cross or not self._runs_on_same_python():
            roots.append(self.native_python())
        if isolation.choose(emulation=emulated) is not isolation.Mode.NAMESPACES:
            roots.append(self._proot_root(host))
        return roots

    def native_python(self) -> ResolvedRoot:
        return self._native_python_root(host_architecture())

    def root_builder(self, compile_bytecode: Callable[[Path], None] | None = None) -> RootBuilder:
        return RootBuilder(self.resolver.repos, self._fetch, self.python, compile_bytecode)

    def emulator(self) -> Emulator:
        root = self.root_builder().root(self._qemu_root(host_architecture()))
        return Emulator(root / "usr/bin" / self.arch.qemu, self.arch)

    def patcher(self) -> Sandbox:
        return self.sandbox_of(self._patch_root(host_architecture()))

    def git(self) -> Sandbox:
        """No lock pins git: few cells need it, and it is no part of what a cell builds or runs."""
        packages = PackageSet(
            "git", host_architecture().name, _GIT_PACKAGES, omit=("*",), only=_GIT_FILES
        )
        resolver = self.unlocked_resolver()
        return self.sandbox_of(resolver.resolve("tools", runtime.MINIMAL + RootSpec((packages,))))

    def virtual_machine(self, guest: Sandbox, cpu: str | None) -> VirtualMachine:
        kernel = large_page_kernel(self.arch)
        resolver = self.unlocked_resolver()
        host = self.sandbox_of(resolver.resolve("tools", kernel.emulator(host_architecture())))
        files = self.root_builder().root(resolver.resolve("tools", kernel.guest_files(self.arch)))
        qemu = (kernel.qemu, "-M", kernel.machine, "-cpu", cpu or self.arch.cpu)
        return VirtualMachine(guest, host, files, qemu, kernel.console)

    def unlocked_resolver(self) -> RootResolver:
        """For what a cell's lock does not hold, since it is no part of what the cell delivers."""
        repos = self.resolver.repos
        no_lock = Locker({}, repos.cache, offline=repos.offline)
        return dataclasses.replace(self.resolver, locker=no_lock)

    def sandbox_of(self, resolved: ResolvedRoot) -> Sandbox:
        """A sandbox for a root of the host's architecture."""
        root = self.root_builder().root(resolved)
        variables = {**resolved.spec.variables, "PATH": "/usr/bin"}
        return self.confine(Sandbox(root.parent.name, root, variables))

    def confine(self, sandbox: Sandbox) -> Sandbox:
        """Choose the strongest isolation that this host offers."""
        mode = isolation.choose(emulation=sandbox.emulator is not None)
        # What passed with a gap in the sandbox, such as a network, may fail without it.
        key = digest(sandbox.key, isolation.losses(mode), code_digest("environments"))
        sandbox = dataclasses.replace(sandbox, key=key)
        if mode is isolation.Mode.NAMESPACES:
            return sandbox
        proot = Proot(self.root_builder().root(self._proot_root(host_architecture())))
        return dataclasses.replace(sandbox, mode=mode, proot=proot)

    def bytecode_compiler(self) -> Callable[[Path], None]:
        """Compiles a folder natively. Bytecode depends on Python's version, not on the machine."""
        if self._runs_on_same_python():
            return _compile_with_own_python
        resolved = self.native_python()
        sandbox = self.sandbox_of(resolved)
        python = f"{resolved.spec.python_prefix}/bin/python{self.python}"
        script = BindMount("wheelproof/bytecode.py", _BYTECODE_SCRIPT)
        cache = self.resolver.repos.cache

        def compile_in_sandbox(folder: Path) -> None:
            layer = BindMount("layer", folder, writable=True)
            argv = (python, "-I", "-S", sandbox.locate(script), sandbox.locate(layer))
            command = Command(argv, "/", (script, layer))
            with cache.scratch() as scratch:
                execute(sandbox, command, scratch / "log", cache, Limits(), "compiling bytecode")

        return compile_in_sandbox

    def _fetch(self, pin: Pin) -> Path:
        return self.resolver.repos.fetch(pin, self.resolver.locker.day(pin))

    def _runs_on_same_python(self) -> bool:
        own = f"{sys.version_info.major}.{sys.version_info.minor}"
        return platform.python_implementation() == "CPython" and own == self.python

    def _patch_root(self, host: Architecture) -> ResolvedRoot:
        return self.resolver.resolve("tools", runtime.patcher(host))

    def _qemu_root(self, host: Architecture) -> ResolvedRoot:
        return self.resolver.resolve("tools", runtime.emulator(host, self.arch))

    def _proot_root(self, host: Architecture) -> ResolvedRoot:
        return self.resolver.resolve("tools", runtime.tracer(host))

    def _native_python_root(self, host: Architecture) -> ResolvedRoot:
        spec = runtime.runtime(self.resolver.base, host, self.python)
        return self.resolver.resolve("tools/python", spec)


def _compile_with_own_python(folder: Path) -> None:
    argv = [sys.executable, "-I", "-S", "-W", "ignore", str(_BYTECODE_SCRIPT), str(folder)]
    subprocess.run(argv, check=False, capture_output=True)
