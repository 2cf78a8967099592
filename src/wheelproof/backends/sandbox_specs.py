"""What the sandbox's two roots hold: the one that builds a wheel, and the one that runs it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from wheelproof.environments.rootspec import CONDA_PREFIX, RootSpec
from wheelproof.errors import BlockedError
from wheelproof.plan.plan import Plan
from wheelproof.sources.crates import Crates, needed_crates
from wheelproof.sources.pins import Pin
from wheelproof.targets import bases
from wheelproof.toolchains import glibc, gnu, runtime, rust
from wheelproof.toolchains.cuda import Cuda


def build_spec(plan: Plan, packages: Sequence[Pin]) -> RootSpec:
    """`packages` are the build's Python packages, which also show its languages."""
    python = plan.cell.python
    debian = _supplied_by("debian", packages)
    conda = _supplied_by("conda", packages)
    if python == plan.base.default_python and not conda:
        debian.append("python3-dev")
    requested = (*plan.config.build.debian, *plan.request.system_packages)

    omit = plan.config.run.omit
    spec = runtime.runtime(plan.base, plan.arch, python, debian, conda, omit, requested)
    spec += _c_compilers(plan, spec.python_prefix)
    spec += runtime.baseline_cpu(plan.arch)
    if toolkit := cuda_toolkit(plan):
        spec += toolkit.to_build()
    if uses_rust(plan, packages):
        spec += rust.rust(plan.toolchain, python)
    return spec + _hidden(plan)


def run_spec(plan: Plan, packages: Sequence[Pin], more_debian: Sequence[str] = ()) -> RootSpec:
    run = plan.config.run
    debian = [*_supplied_by("debian", packages), *run.debian, *more_debian]
    conda = [*_supplied_by("conda", packages), *run.conda]

    spec = runtime.runtime(plan.base, plan.arch, plan.cell.python, debian, conda, run.omit)
    if run.compiler:
        spec += _c_compilers(plan, spec.python_prefix)
    else:
        spec += runtime.userland(plan.base, plan.arch)
    if toolkit := cuda_toolkit(plan):
        spec += toolkit.to_run()
    if plan.emulated:
        spec += runtime.baseline_cpu(plan.arch)
    return spec + _hidden(plan)


def uses_rust(plan: Plan, packages: Sequence[Pin]) -> bool:
    if {"cargo", "rustc"} & set(plan.request.hidden_tools):
        return False
    build = plan.config.build
    if build.crates or "rust" in build.tools:
        return True
    return any(pin.name in rust.BACKENDS for pin in packages)


def crates_spec(plan: Plan, tree: Path, registry: Crates) -> RootSpec:
    """The recipe's Debian crates, else those of the source's Cargo.lock."""
    if plan.config.build.crates:
        return rust.debian_crates(plan.base, plan.config.build.crates)
    top = tree
    if plan.source and plan.source.top and not (tree / "Cargo.lock").is_file():
        # Cargo looks for its workspace in the parent folders, which a patched copy does not have.
        top = plan.source.top.path
        tree = top / plan.subdirectory
    crates = needed_crates(tree, top)
    if not crates:
        return RootSpec()
    registry.require(crates)
    return rust.locked_crates(crates)


def cuda_toolkit(plan: Plan) -> Cuda | None:
    build = plan.config.build
    if not (plan.cell.cuda and build.toolkit):
        return None
    if not plan.base.nvcc:
        raise BlockedError(
            f"CUDA code cannot be compiled on {plan.base.title}",
            _nvcc_advice(plan),
            cause="cuda-not-found",
        )
    return Cuda(
        plan.cell.cuda, plan.arch, plan.toolchain.tools, plan.base.gcc, build.cuda_libraries
    )


def _nvcc_advice(plan: Plan) -> str:
    for base in bases.bases().values():
        if base.nvcc and base.pythons(plan.arch):
            python = bases.nearest_python(plan.cell.python, base.pythons(plan.arch))
            return f"The nearest that works: --base {base.name} --python {python}."
    return "Leave out --cuda."


def _c_compilers(plan: Plan, python_prefix: str) -> RootSpec:
    spec = gnu.gnu(plan.toolchain) + glibc.older_glibc(plan.toolchain)
    if python_prefix == CONDA_PREFIX:
        # conda's Python would use its own linker, and leave its prefix in the wheel as a path.
        spec += RootSpec(variables={"LDSHARED": "gcc -shared", "LDCXXSHARED": "g++ -shared"})
    return spec


def _hidden(plan: Plan) -> RootSpec:
    tools = runtime.without_tools(plan.request.hidden_tools)
    return tools + runtime.without_files(plan.request.hidden_files)


def _supplied_by(provider: str, packages: Sequence[Pin]) -> list[str]:
    return [pin.file for pin in packages if pin.provider == provider]
