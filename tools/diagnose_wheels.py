"""Rewrite `data/diagnosis/wheels.toml` from the package index, for the packages that it lists."""

import argparse
import collections
import itertools
import re
import tomllib

from wheelproof import toml_loader
from wheelproof.settings import Settings, cache_folder
from wheelproof.sources.repositories import Repositories
from wheelproof.store.cache import Cache

TABLE = toml_loader.DATA / "diagnosis" / "wheels.toml"
HEADER = """\
# Which wheels each final release has on PyPI. Written by tools/diagnose_wheels.py.
#
# A line stands for the releases from `first` to `last`. For each platform, it gives the lowest and
# the highest minor version of Python 3, and for Linux the oldest glibc as the minor version of 2.
# 99 means that no highest Python is set.
"""
OLD_TAGS = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}
LINUX = re.compile(r"(manylinux(?:1|2010|2014|_2_\d+))_(x86_64|aarch64|ppc64le|s390x|riscv64)")
OTHERS = {
    "any": "any",
    "win_amd64": "windows",
    "musllinux.*": "musl",
    "macosx.*(arm64|universal2)": "arm64-macos",
    "macosx.*(x86_64|universal2)": "x86_64-macos",
}


def platforms(tag):
    """Yield each platform that a wheel's tag serves, with the glibc that it needs."""
    linux = LINUX.fullmatch(tag.platform)
    if linux:
        yield linux[2], OLD_TAGS.get(linux[1]) or int(linux[1].rpartition("_")[2])
    for pattern, name in OTHERS.items():
        if re.fullmatch(pattern, tag.platform):
            yield name, 0


def pythons(tag, requires_python):
    """Return the minor versions of Python 3 that may install a wheel with this tag."""
    versions = range(6, 100)
    if re.fullmatch(r"cp3\d+", tag.interpreter):
        minor = int(tag.interpreter[3:])
        versions = range(minor, 100) if tag.abi == "abi3" else [minor]
    elif not tag.interpreter.startswith("py3"):
        return []
    lowest = re.search(r">= ?3\.(\d+)", requires_python or "")
    limit = re.search(r"< ?3\.(\d+)", requires_python or "")
    allowed = range(int(lowest[1]) if lowest else 0, int(limit[1]) if limit else 100)
    return [minor for minor in versions if minor in allowed]


def describe(files):
    """Return the TOML keys for the files of one release."""
    minors = collections.defaultdict(list)
    glibc = {}
    for file in files:
        for tag in file.tags or ():
            for name, needed in platforms(tag):
                minors[name] += pythons(tag, file.requires_python)
                glibc[name] = min(needed, glibc.get(name, needed))
    entries = []
    for name in sorted(minors):
        if minors[name]:
            entries.append(f"{name} = {[min(minors[name]), max(minors[name]), glibc[name]]}")
    return f"wheels = {{ {', '.join(entries)} }}"


def rows(files):
    """Yield one line for each series of releases that have the same wheels."""
    releases = collections.defaultdict(list)
    for file in files:
        if file.pin.provider != "extra-index" and not file.version.is_prerelease:
            releases[file.version].append(file)
    described = {version: describe(releases[version]) for version in sorted(releases)}
    for text, group in itertools.groupby(described, key=described.get):
        versions = list(group)
        yield f'  {{ first = "{versions[0]}", last = "{versions[-1]}", {text} }},'


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help="packages to add to the table")
    names = set(parser.parse_args().packages)
    if TABLE.exists():
        names.update(tomllib.loads(TABLE.read_text()))
    index = Repositories(Settings.discover(), Cache(cache_folder())).index
    lines = [HEADER]
    for name in sorted(names):
        lines += [f"{name} = [", *rows(index.files(name)), "]"]
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
