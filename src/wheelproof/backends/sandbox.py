"""The default backend: roots made from packages, each run in the sandbox."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from wheelproof.backends import sandbox_specs
from wheelproof.backends.native_python import with_native_python
from wheelproof.backends.old_libraries import link_old_libraries
from wheelproof.backends.root_resolver import RootResolver
from wheelproof.backends.sandbox_tools import SandboxTools
from wheelproof.environments import isolation
from wheelproof.environments.commands import BindMount, Environment
from wheelproof.environments.host import Host
from wheelproof.environments.roots import VENV, Wheel
from wheelproof.environments.rootspec import ResolvedRoot, RootSpec
from wheelproof.environments.sandbox import Sandbox
from wheelproof.errors import WheelproofError
from wheelproof.locking.blockers import Blocker
from wheelproof.locking.locker import Locker
from wheelproof.plan.plan import Plan
from wheelproof.sources.crates import NoCratesError
from wheelproof.sources.debian_index import upstream_version
from wheelproof.sources.pins import Pin
from wheelproof.sources.repositories import Repositories
from wheelproof.store.keys import digest
from wheelproof.targets import cuda
from wheelproof.targets.architectures import Architecture
from wheelproof.targets.target import Target
from wheelproof.toolchains import glibc, programs, runtime


class SandboxBackend:
    def __init__(self, plan: Plan, repos: Repositories, locker: Locker) -> None:
        self._plan = plan
        self._repos = repos
        self._resolver = RootResolver(plan.base, repos, locker)
        self._tools = SandboxTools(plan.arch, plan.cell.python, self._resolver)
        self.target = plan.base.target(plan.arch, plan.cell.python)

    @property
    def tools_target(self) -> Target | None:
        plan = self._plan
        if not plan.toolchain.is_cross:
            return None
        return plan.base.target(plan.toolchain.tools, plan.cell.python)

    def require(self) -> None:
        isolation.choose(emulation=self._plan.emulated)

    def require_cuda(self) -> None:
        plan = self._plan
        if not plan.cell.cuda:
            return
        cuda.require_no_jetson(plan.gpus)
        toolkit = sandbox_specs.cuda_toolkit(plan)
        is_available = toolkit.available if toolkit else lambda _: True
        cuda.require_possible(plan.cell.cuda, plan.cell.arch, plan.gpus, is_available)

    def deviations(self) -> list[str]:
        return isolation.losses(isolation.choose(emulation=self._plan.emulated))

    def providers(self) -> Mapping[str, str]:
        return self._plan.config.providers

    def supplied(self, name: str, provider: str) -> Pin:
        plan = self._plan
        kind, _, package = provider.partition(":")
        if kind == "debian":
            index = self._repos.debian.index(plan.base.suite, plan.arch.debian)
            return Pin(name, upstream_version(index.pin(package).version), kind, package)
        spec = runtime.runtime(plan.base, plan.arch, plan.cell.python, conda=[package])
        solved = self._resolver.solve(spec.parts[-1])
        # The spec starts with its package's name, and perhaps with shorter names too.
        candidates = [pin for pin in solved if package.startswith(pin.name)]
        named = max(candidates, key=lambda pin: len(pin.name))
        return Pin(name, named.version, kind, package)

    def build_root(
        self, tree: Path, packages: Sequence[Pin]
    ) -> tuple[ResolvedRoot, tuple[Blocker, ...]]:
        plan = self._plan
        spec = sandbox_specs.build_spec(plan, packages)
        blockers: tuple[Blocker, ...] = ()
        if sandbox_specs.uses_rust(plan, packages):
            try:
                spec += sandbox_specs.crates_spec(plan, tree, self._repos.crates)
            except NoCratesError as error:
                blockers = (_crates_blocker(plan, error),)
        label = f"{plan.cell.project}/build"
        root = self._resolver.resolve(label, spec)
        root += self._resolver.resolve(label, programs.to_build(plan.toolchain, root.programs))
        if plan.has_history:
            # No lock pins it, since a lock serves a source with and without its history.
            no_lock = Locker({}, self._repos.cache, offline=self._repos.offline)
            git = runtime.git(plan.base, plan.toolchain.tools)
            root = RootResolver(plan.base, self._repos, no_lock).resolve(label, git) + root
        return root, blockers

    def run_root(self, packages: Sequence[Pin], *, for_tests: bool = False) -> ResolvedRoot:
        plan = self._plan
        label = f"{plan.cell.project}/run"
        spec = sandbox_specs.run_spec(plan, packages)
        if for_tests:
            label = f"{plan.cell.project}/test"
            spec = sandbox_specs.run_spec(plan, packages, plan.config.test.debian)
        root = self._resolver.resolve(label, spec)
        # Where the two roots list the same packages, they share one section of the lock.
        return root + self._resolver.resolve(label, programs.to_run(plan.toolchain, root.programs))

    def tool_downloads(self) -> list[Pin]:
        return [pin for root in self._tool_roots() for _, pin in root.placed]

    def resolve_tools(self, host: Architecture) -> None:
        self._tools.resolve_all(host)

    def create(self, root: ResolvedRoot, wheels: Sequence[Wheel]) -> Environment:
        spec = root.spec
        builder = self._tools.root_builder(self._tools.bytecode_compiler())
        sysroot = builder.root(root)
        venv = builder.venv(wheels, spec.python_prefix)
        entries = [sysroot, venv]

        variables = _variables(spec)
        emulator = None
        if self._plan.emulated:
            emulator = self._tools.emulator()
            entries.append(emulator.program.parents[2])
            variables["QEMU_CPU"] = self._plan.arch.cpu

        binds = [BindMount(VENV, venv)]
        if (sysroot / runtime.CPUINFO).exists():
            binds.append(BindMount("proc/cpuinfo", sysroot / runtime.CPUINFO))

        system_site = f"{spec.python_prefix[1:]}/{builder.site}"
        if spec.python_prefix == "/usr":
            system_site = "usr/lib/python3/dist-packages"
        sites = (venv / builder.site, sysroot / system_site)

        # A cache entry's folder is named by its key.
        key = digest([entry.parent.name for entry in entries], variables)
        return self._tools.confine(Sandbox(key, sysroot, variables, sites, tuple(binds), emulator))

    def with_native_python(self, environment: Environment, root: ResolvedRoot) -> Environment:
        assert isinstance(environment, Sandbox)
        if not self._plan.toolchain.is_cross:
            return environment
        return with_native_python(environment, root, self._tools)

    def preparations(
        self, root: ResolvedRoot, wheels: Sequence[Wheel]
    ) -> Sequence[Callable[[], object]]:
        tools = sum(self._tool_roots(), ResolvedRoot())
        builder = self._tools.root_builder(self._tools.bytecode_compiler())
        for_tools = self._tools.root_builder().missing_layers(tools, ())
        return for_tools + builder.missing_layers(root, wheels)

    def old_glibc_root(self) -> ResolvedRoot | None:
        toolchain = self._plan.toolchain
        if not glibc.has_sysroot(toolchain):
            return None
        resolver = self._tools.unlocked_resolver()
        (pins,) = resolver.resolve("old", RootSpec((glibc.sysroot_part(toolchain),))).pins
        version = next(pin.version for pin in pins if pin.name.startswith("sysroot"))
        try:
            spec = glibc.old_system(toolchain, self._plan.cell.python, version)
            return resolver.resolve("old", spec)
        except WheelproofError as error:
            if error.cause != "no-distribution":
                raise
            return None

    def create_on_old_glibc(self, root: ResolvedRoot, wheels: Sequence[Wheel]) -> Environment:
        environment = self.create(root, wheels)
        if any(pin.name == "libstdcxx" for _, pin in root.placed):
            return environment
        assert isinstance(environment, Sandbox)
        libraries = link_old_libraries(self._plan.toolchain, self._tools)
        binds = (*environment.binds, BindMount(glibc.OLD_LIBRARIES, libraries))
        key = digest(environment.key, libraries.parent.name)
        return dataclasses.replace(environment, key=key, binds=binds)

    def with_large_pages(self, environment: Environment) -> Environment:
        assert isinstance(environment, Sandbox)
        return self._tools.virtual_machine(environment, self._plan.cpu)

    def package_holding(self, root: ResolvedRoot, path: str) -> Pin | None:
        builder = self._tools.root_builder(self._tools.bytecode_compiler())
        return builder.package_holding(root, path)

    def patcher(self) -> Environment:
        if sys.platform != "linux":
            return Host("", self._repos.cache)  # `check` works there, with the host's own patch
        return self._tools.patcher()

    def git(self) -> Environment:
        if sys.platform != "linux":
            return Host("", self._repos.cache)
        return self._tools.git()

    def _tool_roots(self) -> list[ResolvedRoot]:
        return self._tools.roots(cross=self._plan.toolchain.is_cross)


def _variables(spec: RootSpec) -> dict[str, str]:
    folders = dict.fromkeys((f"/{VENV}/bin", *spec.path, f"{spec.python_prefix}/bin"))
    return {**spec.variables, "PATH": ":".join(folders), "VIRTUAL_ENV": f"/{VENV}"}


def _crates_blocker(plan: Plan, error: NoCratesError) -> Blocker:
    cell = plan.cell
    advice = error.advice
    recipe_version = plan.project.recipe.version
    if recipe_version not in (None, cell.version):
        is_dependency = plan.source is not None and plan.source.tree is None
        if is_dependency:
            flag = f"--constrain {cell.project}=={recipe_version}"
        else:
            flag = f"--version {recipe_version}"
        advice = f"Its recipe is for another version: add {flag}. {advice}"
    message = f"{cell.project} {cell.version}: {error.message}"
    return Blocker(str(error.cause), cell.project, message, advice)
