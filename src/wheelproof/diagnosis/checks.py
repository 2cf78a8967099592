"""Conditions that a rule names under `check`, because a pattern cannot compare versions."""

from __future__ import annotations

import re
from collections.abc import Callable

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.diagnosis import releases, toolkits
from wheelproof.diagnosis.machine import Machine
from wheelproof.diagnosis.matching import surroundings
from wheelproof.diagnosis.patterns import any_spelling, compiled
from wheelproof.diagnosis.rules import Check, rulebook

_REACH = 8000
_COMMON_PLATFORMS = (None, "x86_64", "arm64-macos", "aarch64", "windows")
# Up to this Python, an index that offers nothing at all more likely has another reason.
_LONG_SUPPORTED_PYTHON = Version("3.11")
# pip lists the ignored versions of every package that it has looked at, with no names. Those
# capped at 3.10 or 3.11 are old NumPy and SciPy releases, which turn up in most such lists.
_IGNORED = re.compile(r"[:;] (\d[\w.]{0,30}) Requires-Python (?!>=3\.7,<3\.1[01]\b)")
_DEPENDS = re.compile(r"([\w.-]+)(?:\[\S+\])? \S+ depends on ([\w.-]+)")


def python_excluded(match: re.Match[str], machine: Machine) -> bool:
    """Return true if pip found nothing because of the interpreter. It does not say so itself."""
    offers_none = match["offered"] == "none"
    if offers_none and machine.platform not in _COMMON_PLATFORMS and _is_dependency(match):
        return False
    try:
        wanted = SpecifierSet(match["constraints"], prereleases=True)
    except InvalidSpecifier:
        return False
    package = canonicalize_name(match["package"])
    gap = releases.wheel_gap(package, wanted, machine)
    if gap and gap.kind in ("platform", "glibc"):
        return False
    if _was_ignored(match, wanted):
        return True
    if "+" in str(wanted):
        return False
    python = releases.parse(machine.setting.python)
    if not python:
        return bool(releases.limit_of_index(package, wanted, versions_in(match["offered"])))
    if gap and gap.kind == "new-python":
        return offers_none and python > _LONG_SUPPORTED_PYTHON
    return gap is not None and gap.kind == "python"


def wheel_tag_differs(match: re.Match[str], machine: Machine) -> bool:
    return machine.setting.python not in (None, f"3.{match['tag']}")


def wheel_suits_system(match: re.Match[str], machine: Machine) -> bool:
    """Return false if the report shows a system other than the wheel's."""
    if "win_amd64" in match[0]:
        return "windows" in machine.traits or not machine.setting.arch
    return "windows" not in machine.traits


def only_other_pythons(match: re.Match[str], machine: Machine) -> bool:
    """Return true if the report lists wheels of this package for this CPU, but not this Python."""
    name = any_spelling(match["package"])
    wheel = rf"(?i)\b{name}-\d[\w.+%]*-cp3(\d+)-cp3\d+m?-([\w.]*linux[\w.]+)\.whl"
    pythons = set()
    for minor, platform in re.findall(wheel, surroundings(match, _REACH)):
        if (machine.platform or "x86_64") in platform:
            pythons.add(f"3.{minor}")
    return bool(pythons and machine.setting.python and machine.setting.python not in pythons)


def one_claimant(match: re.Match[str], machine: Machine) -> bool:
    """Return true if pip's "conflict" is only releases of one package that need an absent one."""
    claims = _DEPENDS.findall(match["claims"])
    return len(claims) > 1 and len(set(claims)) == 1 and "user requested" not in match["claims"]


def cuda_differs(match: re.Match[str], machine: Machine) -> bool:
    return (machine.setting.cuda or "").partition(".")[0] != match["major"]


def system_file(match: re.Match[str], machine: Machine) -> bool:
    missing = match.groupdict().get("missing") or ""
    return not compiled(rulebook().names.not_from_the_system).match(missing)


def gpu_below_minimum(match: re.Match[str], machine: Machine) -> bool:
    setting = machine.setting
    return bool(releases.unmet_capability(setting.project, setting.version, machine))


def imported_from_checkout(match: re.Match[str], machine: Machine) -> bool:
    """Return true if the code that lacks a module runs from outside site-packages."""
    parent, dot, _ = (match.groupdict().get("missing") or "").partition(".")
    project = parent if dot else machine.setting.project
    if not project:
        return False
    module = any_spelling(project.removesuffix("-python"))
    nearby = surroundings(match, _REACH).replace("\\", "/")
    if re.search(rf"(?i)-packages/(?:\S+\.egg/)?{module}/\S*\.py", nearby):
        return False
    source_file = rf"(?i)/{module}/(?!examples|benchmarks|tests|setup\.py)[\w/]+\.py\b"
    prompt = rf"(?i)[/ ]{module}(?:-[\w.]+)?\]? ?[$#%>] (?:\w+=\S+ )*python"
    return bool(re.search(source_file, nearby) or re.search(prompt, nearby))


def no_wheel_for_platform(match: re.Match[str], machine: Machine) -> bool:
    """Return true if PyPI has no wheel of the project's release for this platform."""
    return _project_gap(machine) in ("platform", "new-platform", "glibc")


def no_wheel_for_python(match: re.Match[str], machine: Machine) -> bool:
    gap = _project_gap(machine)
    python = releases.parse(machine.setting.python)
    is_recent = python is not None and python > _LONG_SUPPORTED_PYTHON
    return gap == "python" or (gap == "new-python" and is_recent)


def toolkit_lacks_gpu(match: re.Match[str], machine: Machine) -> bool:
    return bool(toolkits.first_for_gpu(machine) or toolkits.last_for_gpu(machine))


def driver_older_than_torch(match: re.Match[str], machine: Machine) -> bool:
    """Return true if torch needs a newer major version of CUDA than the driver supports."""
    supported = releases.parse(toolkits.newest_for_driver(machine))
    needed = releases.parse(toolkits.torch_cuda(machine))
    return bool(supported and needed and supported.major < needed.major)


def gcc_too_new_for_cuda(match: re.Match[str], machine: Machine) -> bool:
    present = toolkits.gcc_major(machine)
    newest = toolkits.newest_gcc(machine)
    return bool(present and newest and present > newest)


def project_named(match: re.Match[str], machine: Machine) -> bool:
    return machine.setting.project is not None


CHECKS: dict[Check, Callable[[re.Match[str], Machine], bool]] = {
    "python-excluded": python_excluded,
    "wheel-tag-differs": wheel_tag_differs,
    "wheel-suits-system": wheel_suits_system,
    "only-other-pythons": only_other_pythons,
    "one-claimant": one_claimant,
    "cuda-differs": cuda_differs,
    "system-file": system_file,
    "gpu-below-minimum": gpu_below_minimum,
    "imported-from-checkout": imported_from_checkout,
    "no-wheel-for-platform": no_wheel_for_platform,
    "no-wheel-for-python": no_wheel_for_python,
    "toolkit-lacks-gpu": toolkit_lacks_gpu,
    "driver-older-than-torch": driver_older_than_torch,
    "gcc-too-new-for-cuda": gcc_too_new_for_cuda,
    "project-named": project_named,
}


def versions_in(text: str | None) -> list[Version]:
    return [Version(found) for found in re.findall(r"\b\d{1,9}(?:\.\d{1,9})+", text or "")]


def _project_gap(machine: Machine) -> str | None:
    version = releases.parse(machine.setting.version)
    wanted = SpecifierSet(f"=={version}" if version else "")
    gap = releases.wheel_gap(machine.setting.project or "", wanted, machine)
    return gap.kind if gap else None


def _is_dependency(match: re.Match[str]) -> bool:
    return "(from " in match[0].partition("(from versions")[0]


def _was_ignored(match: re.Match[str], wanted: SpecifierSet) -> bool:
    """Return true if pip passed over a wanted release for its Requires-Python."""
    before = match.string[max(0, match.start() - _REACH) : match.start()]
    name = any_spelling(match["package"])
    skipped_link = rf"(?i)different Python \([^)]{{0,80}}\): \S*/{name}-(\d+(?:\.\d+)+)"
    texts = _IGNORED.findall(before) + re.findall(skipped_link, surroundings(match, _REACH))
    ignored = list(filter(None, map(releases.parse, texts)))
    is_pinned = any(item.operator in ("==", "~=") for item in wanted)
    if not is_pinned and (_is_dependency(match) or "Collecting " in before):
        # The list may be another package's. Count only versions close to those on offer.
        offered = versions_in(match["offered"])
        ceiling = offered[-1].major + 1 if offered else -1
        ignored = [version for version in ignored if version.major <= ceiling]
    return any(map(wanted.contains, ignored))
