"""build: run the project's PEP 517 backend, with no network."""

from __future__ import annotations

import dataclasses
import json
import re
import shutil
from pathlib import Path

from wheelproof import harness
from wheelproof.environments.commands import BindMount, Command, Environment
from wheelproof.environments.processes import CommandError, Limits
from wheelproof.errors import WheelproofError
from wheelproof.pipeline.source_layout import copy_source
from wheelproof.pipeline.stage_log import StageLog
from wheelproof.pipeline.stages.fetch import SourceTree
from wheelproof.plan.plan import Plan
from wheelproof.plan.request import Options
from wheelproof.sources.description import describe
from wheelproof.sources.metadata import wheel_metadata
from wheelproof.store import trees
from wheelproof.store.cache import Cache
from wheelproof.store.code import code_digest
from wheelproof.store.keys import digest
from wheelproof.toolchains.cuda import gpu_variables
from wheelproof.wheels.build_tree import save_libraries

BUILT_LIBRARIES = "libraries"
"""The folder beside the wheel that keeps the shared libraries which the build made."""

_DRIVER = BindMount("wheelproof/backend.py", Path(harness.__file__).with_name("backend.py"))
_CODE = ("pipeline/stages/build.py", "harness/backend.py", "wheels/build_tree.py")
_PYTHON = "python"
_NEEDS_TARGET = "needs-target"
_JOB_COUNT_VARIABLES = (
    "MAX_JOBS",
    "CMAKE_BUILD_PARALLEL_LEVEL",
    "CARGO_BUILD_JOBS",
    "NPY_NUM_BUILD_JOBS",
    "WHEELPROOF_JOBS",
    "OMP_NUM_THREADS",  # `nproc` answers with this
)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".rs")


class BuildError(CommandError):
    """A build backend failed. It may be a dependency's."""

    def __init__(self, error: CommandError, project: str, tree: Path) -> None:
        super().__init__(error.message, error.advice, cause=error.cause, package=error.package)
        self.project = project
        self.tree = tree


def build(
    plan: Plan, tree: SourceTree, environment: Environment, log: StageLog, options: Options
) -> Path:
    """The wheel as the backend wrote it. The build's log lies beside its folder."""

    def make(into: Path) -> None:
        _call_hook("build", into, plan, tree, environment, log, options)
        count = len(list(into.glob("*.whl")))
        if count != 1:
            raise WheelproofError(f"the backend left {count} wheels and not one", "Read build.log.")

    key = _key(plan, tree, tree.key, environment)
    return next(log.cached("builds", key, make, rebuild=options.rebuild).glob("*.whl"))


def is_built(plan: Plan, tree: SourceTree, environment: Environment, cache: Cache) -> bool:
    """Whether `build` would take the wheel from the cache."""
    return cache.has("builds", _key(plan, tree, tree.key, environment))


def dynamic_requirements(
    plan: Plan, tree: SourceTree, environment: Environment, log: StageLog, options: Options
) -> list[str]:
    """What the backend's `get_requires_for_build_wheel` returns."""

    def hash_build_scripts(into: Path) -> None:
        # The answer does not depend on compiled sources, so an edit to one keeps it cached.
        key = trees.tree_digest(tree.path, lambda name: name.endswith(_COMPILED_SUFFIXES))
        (into / "key").write_text(key)

    def make(into: Path) -> None:
        _call_hook("requires", into, plan, tree, environment, log, options)

    scripts_key = (
        log.cache.entry("fingerprints", tree.key, hash_build_scripts) / "key"
    ).read_text()
    answer = log.cached("asked", _key(plan, tree, scripts_key, environment), make)
    return [str(line) for line in json.loads((answer / "requires.json").read_bytes())]


def core_metadata(
    plan: Plan, tree: SourceTree, environment: Environment, log: StageLog, options: Options
) -> str:
    """The wheel's METADATA. As with pip, a backend that cannot prepare it builds the wheel."""
    with log.cache.scratch() as into:
        _call_hook("metadata", into, plan, tree, environment, log, options)
        if (into / "METADATA").is_file():
            return (into / "METADATA").read_text(encoding="utf-8", errors="replace")
    return wheel_metadata(build(plan, tree, environment, log, options)).decode(errors="replace")


def build_command(
    argv: tuple[str, ...],
    work: Path,
    plan: Plan,
    tree: SourceTree,
    environment: Environment,
    cache: Cache,
    options: Options,
) -> Command:
    """A command that sees what a build sees. `work`/src holds the source's top folder."""
    work_mount = BindMount("work", work, writable=True)
    ccache = BindMount("ccache", cache.mutable("ccache", _ccache_name(plan)), writable=True)
    source = _source_folder(plan, environment, work)

    variables = dict.fromkeys(_JOB_COUNT_VARIABLES, str(options.job_count))
    variables["MAKEFLAGS"] = f"-j{options.job_count}"
    variables["CCACHE_DIR"] = environment.locate(ccache)
    if options.rebuild:
        variables["CCACHE_RECACHE"] = "1"
    variables["WHEELPROOF_SOURCE"] = source
    extras = _extra_mounts(tree)
    for name, mount in extras.items():
        variables[name] = environment.locate(mount)
    variables.update(_variables(plan, tree))
    return Command(argv, source, (work_mount, ccache, _DRIVER, *extras.values()), variables)


def _source_folder(plan: Plan, environment: Environment, work: Path) -> str:
    return str(Path(environment.locate(BindMount("work", work)), "src", plan.subdirectory))


def _extra_mounts(tree: SourceTree) -> dict[str, BindMount]:
    """The extra sources, by the variables that name them."""
    return {extra.variable: BindMount(f"extra/{extra.name}", extra.path) for extra in tree.extras}


def _ccache_name(plan: Plan) -> str:
    """A build can plant objects in its compiler cache, so it shares none with another origin."""
    name = f"{plan.cell.project}-{plan.cell.arch}"
    source = plan.request.source
    if source:
        origin = source if source.startswith("git+") else str(Path(source).expanduser().resolve())
        name = f"source-{digest(origin)[:8]}-{plan.cell.arch}"  # its name may not be known yet
    if plan.backend == "host":
        name += "+host"
    return name


def _key(plan: Plan, tree: SourceTree, tree_key: str, environment: Environment) -> str:
    variables = _variables(plan, tree)
    inputs = (plan.build_key, tree_key, tree.extras, environment.key, variables)
    surroundings = (plan.source.top, plan.source.history) if plan.source else (None, None)
    return digest(*inputs, surroundings, code_digest(*_CODE))


def _variables(plan: Plan, tree: SourceTree) -> dict[str, str]:
    variables = {
        "SOURCE_DATE_EPOCH": str(trees.EPOCH),
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        "PIP_NO_INDEX": "1",
        **gpu_variables(plan.gpus),
    }
    if not (tree.path / "PKG-INFO").exists() and _imposes_version(plan):
        variables["SETUPTOOLS_SCM_PRETEND_VERSION"] = plan.cell.version
    variables.update(plan.config.build.env)
    return variables


def _imposes_version(plan: Plan) -> bool:
    if not (plan.source and plan.source.backend_gives_version):
        return True
    # git would take a patch for an edit, and give a development version.
    return bool(plan.patches or plan.overlay) and plan.cell.version != "0"


def _hook_settings(plan: Plan, tree: SourceTree, environment: Environment, work: Path) -> str:
    folders = {name: environment.locate(mount) for name, mount in _extra_mounts(tree).items()}
    folders["WHEELPROOF_SOURCE"] = _source_folder(plan, environment, work)

    def locate(reference: re.Match[str]) -> str:
        return folders.get(reference[1] or reference[2], reference[0])

    described = describe(tree.path)
    config_settings = {}
    for name, written in plan.config.build.config_settings.items():
        values = [_VARIABLE.sub(locate, value) for value in written]
        config_settings[name] = values[0] if len(values) == 1 else values
    settings = {
        "backend": described.backend,
        "backend_path": described.backend_path,
        "config_settings": config_settings,
        "has_history": plan.has_history,
    }
    return json.dumps(settings)


def _call_hook(
    hook: str,
    into: Path,
    plan: Plan,
    tree: SourceTree,
    environment: Environment,
    log: StageLog,
    options: Options,
) -> None:
    """Run a hook in a copy of the tree, and copy the files that it wrote to `into`.

    It runs on the host's Python if it can. If that stops, it starts again on the target's.
    """
    for python in _hook_pythons(environment):
        with log.cache.scratch() as work:
            copy_source(plan, tree.path, work / "src")
            (work / "out").mkdir()
            folder = environment.locate(BindMount("work", work))
            settings = _hook_settings(plan, tree, environment, work)
            argv = (python, environment.locate(_DRIVER), hook, settings, f"{folder}/out")
            command = build_command(argv, work, plan, tree, environment, log.cache, options)
            if python != _PYTHON:
                command = _with_stop_file(command, f"{folder}/{_NEEDS_TARGET}")
            title = f"the build of {plan.cell.project}"
            try:
                log.run(environment, command, title, Limits(plan.config.build.timeout))
            except CommandError as error:
                if python != _PYTHON and (work / _NEEDS_TARGET).exists():
                    continue
                raise BuildError(error, plan.cell.project, tree.path) from error
            _copy_plain_files(work / "out", into)
            for wheel in into.glob("*.whl"):
                save_libraries(work / "src", wheel, into / BUILT_LIBRARIES)
            return


def _hook_pythons(environment: Environment) -> list[str]:
    if environment.native_python:
        return [environment.native_python, _PYTHON]
    return [_PYTHON]


def _with_stop_file(command: Command, path: str) -> Command:
    """harness/native.py makes that file when the hook needs the target's Python."""
    variables = {**command.variables, "WHEELPROOF_NEEDS_TARGET": path}
    return dataclasses.replace(command, variables=variables)


def _copy_plain_files(folder: Path, into: Path) -> None:
    """Links are skipped, since a build could point one at any file of the host's."""
    if folder.is_symlink():
        return
    for path in folder.glob("*"):
        if path.is_file() and not path.is_symlink():
            shutil.copyfile(path, into / path.name)
