"""A cell: one project, version, Python, architecture and CUDA version, and its names."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field

from wheelproof.recipes.schema import Proof
from wheelproof.targets.bases import DEFAULT_BASE


@dataclass(frozen=True)
class Cell:
    project: str
    version: str
    python: str
    arch: str
    cuda: str | None = None
    variant: str | None = None
    base: str = field(default=DEFAULT_BASE, compare=False)
    """The name identifies a cell, and shows the base only where that makes a variant."""

    @property
    def platform(self) -> str:
        """The part of the name that tells one version's cells apart."""
        cuda = f"-cu{self.cuda}" if self.cuda else ""
        return f"py{self.python}-{self.arch}{cuda}" + (f"+{self.variant}" if self.variant else "")

    @property
    def name(self) -> str:
        return f"{self.project}-{self.version}-{self.platform}"

    @property
    def title(self) -> str:
        parts = (f"{self.project} {self.version}", f"Python {self.python}", self.arch)
        return " · ".join(filter(None, (*parts, self.cuda and f"CUDA {self.cuda}", self.variant)))

    @property
    def without_variant(self) -> Cell:
        return dataclasses.replace(self, variant=None)


@dataclass(frozen=True)
class DeclaredCell:
    """A cell that a recipe lists."""

    cell: Cell
    options: tuple[str, ...]
    proof: Proof
    tier: str
    limit: str | None
    minutes: int | None
    id: str
    """What stands in the brackets of its nox session."""
    base: str | None = None
    """The base that its entry names, if any."""

    @property
    def session(self) -> str:
        return f"build-{self.cell.python}({self.id})"


def option_variant(options: tuple[str, ...], base: str | None = None) -> str | None:
    """The variant that `--base` and `--with` make."""
    words = [f"with-{option}" for option in sorted(options)]
    if base:
        words.insert(0, base)
    return "+".join(words) or None
