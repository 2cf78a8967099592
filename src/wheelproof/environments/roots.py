"""Assembles roots and virtual environments.

Each package is unpacked once, as a layer, and is hard-linked into all that hold it.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof import events
from wheelproof.environments import packages
from wheelproof.environments.rootspec import CRATES_FOLDER, PackageSet, ResolvedRoot, RootSpec
from wheelproof.sources.pins import Pin
from wheelproof.sources.repositories import Repositories
from wheelproof.store import trees
from wheelproof.store.code import code_digest
from wheelproof.store.keys import digest

VENV = "venv"
_CODE = (
    "harness/bytecode.py",
    "environments/packages.py",
    "environments/roots.py",
    "store/archives.py",
    "store/trees.py",
)


@dataclass(frozen=True)
class Wheel:
    """`file` is set for a wheel that we built. The others come from the index."""

    pin: Pin
    file: Path | None = None


@dataclass(frozen=True)
class RootBuilder:
    repos: Repositories
    fetch: Callable[[Pin], Path]
    python: str
    compile: Callable[[Path], None] | None = None
    """Writes a layer's bytecode. An emulated Python would take ten times as long at each start."""

    @property
    def site(self) -> str:
        return f"lib/python{self.python}/site-packages"

    def root(self, resolved: ResolvedRoot) -> Path:
        # Variables do not change the files, so roots that differ only in them are one root.
        spec = dataclasses.replace(resolved.spec, parts=(), variables={}, path=())
        placed = resolved.placed

        def make(into: Path) -> None:
            self.repos.downloads.require_cached(pin for _, pin in placed)
            layers = self.repos.downloads.each(lambda pair: self._package_layer(*pair), placed)
            skips = [trees.matcher((*part.skip, *spec.hidden)) for part, _ in placed]
            is_hidden = trees.matcher(spec.hidden)
            links = {name: f"usr/{name}" for name in packages.MERGED_INTO_USR}
            links.update(spec.links)
            shown = {name: target for name, target in links.items() if not is_hidden(name)}
            with self.repos.cache.scratch() as own:
                _write_files(spec, own)
                trees.link_trees([*zip(layers, skips, strict=True), (own, is_hidden)], into, shown)

        keys = [(self._layer_key(part, pin), part.skip) for part, pin in placed]
        return self.repos.cache.entry("roots", digest(spec, keys), make)

    def venv(self, wheels: Sequence[Wheel], python_prefix: str) -> Path:
        """A virtual environment that also sees the packages of the root's own Python."""

        def make(into: Path) -> None:
            self.repos.downloads.require_cached(wheel.pin for wheel in wheels if not wheel.file)
            layers = self.repos.downloads.each(self._wheel_layer, wheels)
            layers = [layer / VENV for layer in layers]
            links = {}
            for name in ("python", "python3", f"python{self.python}"):
                links[f"bin/{name}"] = f"{python_prefix}/bin/python{self.python}"
            for layer, wheel in zip(layers, wheels, strict=True):
                # Wheels such as cmake's start their program from a script, which would be emulated.
                for program in (layer / self.site / wheel.pin.name / "data/bin").glob("*"):
                    links[f"bin/{program.name}"] = f"../{program.relative_to(layer)}"
            trees.link_trees([(layer, None) for layer in layers], into, links)
            (into / self.site).mkdir(parents=True, exist_ok=True)
            (into / "pyvenv.cfg").write_text(
                f"home = {python_prefix}/bin\ninclude-system-site-packages = true\n"
            )

        pins = [wheel.pin for wheel in wheels]
        key = digest(pins, self.python, python_prefix, code_digest(*_CODE))
        return self.repos.cache.entry("venvs", key, make)

    def missing_layers(
        self, resolved: ResolvedRoot, wheels: Sequence[Wheel]
    ) -> list[Callable[[], Path]]:
        """A function that makes it, for each of their layers that the cache lacks."""
        makers: list[Callable[[], Path]] = []
        # A wheel's bytecode takes the longest, so it must not come last.
        for wheel in wheels:
            if self.repos.cache.lacks("layers", self._wheel_key(wheel)):
                makers.append(functools.partial(self._wheel_layer, wheel))
        for part, pin in resolved.placed:
            if self.repos.cache.lacks("layers", self._layer_key(part, pin)):
                makers.append(functools.partial(self._package_layer, part, pin))
        return makers

    def package_holding(self, root: ResolvedRoot, path: str) -> Pin | None:
        """The package that put the file at this absolute path into `root`."""
        for part, pin in reversed(root.placed):  # the later package wins
            file = self._package_layer(part, pin) / path.lstrip("/")
            if not file.is_symlink() and file.is_file():
                return pin
        return None

    def _layer_key(self, part: PackageSet, pin: Pin) -> str:
        place = (part.prefix, self.python) if part.provider == "conda" else None
        # Two suites with different Pythons may hold the same file.
        bytecode = self.python if self.compile and self._may_hold_python(pin) else None
        return digest(pin.sha256, part.only, place, bytecode, code_digest(*_CODE))

    def _may_hold_python(self, pin: Pin) -> bool:
        return pin.provider != "debian" or "python" in pin.name

    def _package_layer(self, part: PackageSet, pin: Pin) -> Path:
        if part.provider == "conda":
            unpack = functools.partial(
                packages.unpack_conda, prefix=part.prefix, site=self.site, only=part.only
            )
        elif part.provider == "crates":
            unpack = functools.partial(packages.unpack_crate, folder=CRATES_FOLDER)
        else:
            unpack = functools.partial(packages.unpack_deb, only=part.only)
        return self._layer(
            self._layer_key(part, pin), pin, lambda into: unpack(self.fetch(pin), into)
        )

    def _wheel_layer(self, wheel: Wheel) -> Path:
        home = f"/{VENV}"
        scheme = dict.fromkeys(("purelib", "platlib"), f"{home}/{self.site}")
        scheme |= {
            "scripts": f"{home}/bin",
            "data": home,
            "headers": f"{home}/include/{wheel.pin.name}",
        }

        def install(into: Path) -> None:
            packages.install_wheel(
                wheel.file or self.fetch(wheel.pin), scheme, f"{home}/bin/python", into
            )
            for _, entry in trees.walk(into):
                if entry.is_file():
                    trees.normalize(entry.path, entry.stat().st_mode)

        return self._layer(self._wheel_key(wheel), wheel.pin, install)

    def _wheel_key(self, wheel: Wheel) -> str:
        return digest(wheel.pin.sha256, self.python, code_digest(*_CODE))

    def _layer(self, key: str, pin: Pin, unpack: Callable[[Path], None]) -> Path:
        def make(into: Path) -> None:
            events.listener().output(f"{pin.name} {pin.version}")
            unpack(into)
            if self.compile and self._may_hold_python(pin) and any(into.rglob("*.py")):
                self.compile(into)

        return self.repos.cache.entry("layers", key, make)


def _write_files(spec: RootSpec, root: Path) -> None:
    for name in packages.MERGED_INTO_USR:
        (root / "usr" / name).mkdir(parents=True)
    for name, text in spec.files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        trees.normalize(root / name, 0o755 if text.startswith("#!") else 0o644)
