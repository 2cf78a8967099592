"""The reporter's machine: what the report states, and what follows from that by our tables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from packaging.version import Version

from wheelproof.diagnosis.facts import Facts
from wheelproof.diagnosis.findings import Environment, Setting
from wheelproof.diagnosis.patterns import compiled
from wheelproof.diagnosis.rules import rulebook

T = TypeVar("T")
_AMPERE = 8.0
_BLACKWELL = 10.0
_MANYLINUX_GLIBC = Version("2.28")
_X86 = ("x86_64", "i686")


@dataclass(frozen=True)
class Machine:
    """`traits` are what rules and advice name under `machine`. machines.toml lists them."""

    setting: Setting
    environment: Environment
    traits: frozenset[str]

    @property
    def platform(self) -> str | None:
        """The kind of wheel that it takes, as wheels.toml names it."""
        arch = self.setting.arch
        for trait in ("musl", "windows", "freebsd"):
            if trait in self.traits:
                return trait
        if "macos" in self.traits and arch != "arm64-macos":
            return f"{arch}-macos" if arch else None
        return arch


def read_machine(facts: Facts, known: Setting, project: str | None) -> Machine:
    """Values in `known` outrank the report's."""
    setting = Setting(
        project=project,
        version=known.version or (facts.value("version", project) if project else None),
        python=known.python or facts.value("python"),
        arch=known.arch or facts.value("arch"),
        cuda=known.cuda or facts.value("cuda"),
    )
    tables = rulebook().machines
    os = facts.value("os")
    gpu = facts.value("gpu")
    environment = Environment(
        os=os,
        compiler=facts.value("compiler"),
        gpu=gpu,
        driver=facts.value("driver"),
        packages=facts.packages(),
        glibc=facts.value("glibc") or look_up(tables.glibc, os),
        compute_capability=facts.value("capability") or look_up(tables.gpus, gpu),
    )
    traits = {name for name, signs in tables.traits.items() if any(map(facts.haystack.find, signs))}
    traits.add(facts.value("system") or "linux")
    if setting.arch:
        traits.add(setting.arch)
        traits.add("not-x86")
    if setting.arch in _X86:
        traits.remove("not-x86")
    if known.python:
        traits.add("cell")
    if environment.glibc and Version(environment.glibc) < _MANYLINUX_GLIBC:
        traits.add("old-glibc")
    capability = environment.compute_capability
    if capability and float(capability) < _AMPERE:
        traits.add("before-ampere")
    if capability and float(capability) >= _BLACKWELL:
        traits.add("blackwell")
    if capability:
        traits.add("sm_" + capability.replace(".", ""))
    return Machine(setting, environment, frozenset(traits))


def look_up(table: Mapping[str, T], text: str | None) -> T | None:
    """Return the value of the first key that, as a pattern, is found in the text."""
    for pattern, value in table.items():
        if text and compiled(pattern).search(text):
            return value
    return None
