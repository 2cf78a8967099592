"""Unpacks one Debian package, conda package, crate or wheel. None of its scripts runs."""

from __future__ import annotations

import json
import re
import string
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from wheelproof.store import archives, trees
from wheelproof.store.keys import file_sha256

MERGED_INTO_USR = ("bin", "sbin", "lib", "lib64")
_DOCUMENTATION = re.compile(r"(usr|opt/[^/]+)/share/(doc|man|info|locale|lintian|bug)(/|$)")
_ALTERNATIVE = re.compile(r"--(?:install|slave)\s+(/[^\s$]+)\s+\S+\s+(/[^\s$]+)\s")
_CONSTANT = re.compile(r"""(?m)^\s*(\w+)=["']?([\w./+-]+)["']?$""")
_CONDA_FILE_LIST = "info/paths.json"


def unpack_deb(deb: Path, into: Path, only: Iterable[str] = ()) -> None:
    """`only` holds patterns of the paths to unpack, if not all."""
    from debian.arfile import ArFile

    wanted = trees.matcher(only or ["*"])

    def destination(name: str) -> str | None:
        if name in MERGED_INTO_USR:
            return None  # newer suites ship these links, and every root makes its own
        path = _merged_into_usr(name)
        if not wanted(path) or _DOCUMENTATION.match(path):
            return None
        return path

    postinst = ""
    with deb.open("rb") as file:
        for part in ArFile(fileobj=file).getmembers():
            members = archives.tar_members(part)  # type: ignore[arg-type]
            if part.name.startswith("control."):
                postinst = _read_postinst(members)
            elif part.name.startswith("data."):
                archives.extract(members, into, deb.name, destination)
    _link_alternatives(postinst, into)


def unpack_conda(
    package: Path, into: Path, prefix: str, site: str, only: Iterable[str] = ()
) -> None:
    """`prefix` is its folder in the root, and `site` is the site-packages folder under that."""
    wanted = trees.matcher(only or ["*"])

    def destination(name: str) -> str | None:
        if name == _CONDA_FILE_LIST:
            return name
        top, _, rest = name.partition("/")
        # Its bytecode is tied to file times that we do not keep.
        if top in ("info", "compiler_compat") or "__pycache__" in name:
            return None
        noarch_folders = {"site-packages": site, "python-scripts": "bin"}
        if top in noarch_folders:
            name = f"{noarch_folders[top]}/{rest}"
        path = f"{prefix[1:]}/{name}"
        if not wanted(path) or _DOCUMENTATION.match(path):
            return None
        return path

    archives.extract(_conda_members(package), into, package.name, destination)
    file_list = into / _CONDA_FILE_LIST
    if file_list.exists():
        for entry in json.loads(file_list.read_bytes())["paths"]:
            placeholder = entry.get("prefix_placeholder")
            path = destination(entry["_path"])
            if placeholder and path:
                binary = entry.get("file_mode") == "binary"
                _replace_prefix(into / path, placeholder.encode(), prefix.encode(), binary=binary)
    trees.remove_tree(into / "info")


def unpack_crate(crate: Path, into: Path, folder: str) -> None:
    """Unpack it as cargo expects it in a folder of vendored crates."""
    archives.unpack(crate, into / folder)
    if not (into / folder / crate.stem).is_dir():
        raise archives.BadArchiveError(crate.name, f"it has no folder {crate.stem}")
    checksums = into / folder / crate.stem / ".cargo-checksum.json"
    checksums.unlink(missing_ok=True)
    checksums.write_text(json.dumps({"files": {}, "package": file_sha256(crate)}))


def install_wheel(
    wheel: Path, scheme: Mapping[str, str], python: str, into: Path | None = None
) -> None:
    """Install under the folders of `scheme`, themselves under `into` if that is given."""
    import installer
    from installer.destinations import SchemeDictionaryDestination
    from installer.sources import WheelFile

    # installer warns of each .pyc file in a wheel, as in NumPy 1.26.0's. A user cannot act on it.
    warnings.filterwarnings("ignore", "Skip installing .*__pycache__", RuntimeWarning)
    destdir = str(into) if into else None
    destination = SchemeDictionaryDestination(
        dict(scheme), python, "posix", destdir=destdir, overwrite_existing=True
    )
    try:
        with wheel.open("rb") as file:
            for member in archives.within_limits(archives.zip_members(file), wheel.name):
                archives.safe_name(member.name, wheel.name)
        with WheelFile.open(wheel) as source:
            installer.install(source, destination, {"INSTALLER": b"wheelproof\n"})
    except (zipfile.BadZipFile, installer.exceptions.InstallerError, ValueError, KeyError) as error:
        raise archives.BadArchiveError(wheel.name, f"it is not a valid wheel ({error})") from error


def _merged_into_usr(name: str) -> str:
    if name.partition("/")[0] in MERGED_INTO_USR:
        return f"usr/{name}"
    return name


def _read_postinst(control: Iterable[archives.Member]) -> str:
    for member in control:
        if member.name.endswith("postinst"):
            script: bytes = member.open().read()
            return script.decode(errors="replace")
    return ""


def _link_alternatives(postinst: str, root: Path) -> None:
    """Make the links that update-alternatives would, such as libblas.so.3 and awk."""
    script = string.Template(postinst.replace("\\\n", " "))
    constants = dict(_CONSTANT.findall(postinst))
    for link, target in _ALTERNATIVE.findall(script.safe_substitute(constants)):
        path = root / _merged_into_usr(link[1:])
        if ".." in link or path.parent.resolve() != path.parent:
            continue  # it could lie outside the root
        if _DOCUMENTATION.match(link[1:]) or path.is_symlink() or path.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)


def _conda_members(package: Path) -> Iterator[archives.Member]:
    # py-rattler's `extract` has no limit on size, cannot unpack only some paths, and leaves
    # prefixes and noarch folders to its installer, which wants a whole environment.
    import zstandard

    if package.suffix != ".conda":
        with package.open("rb") as file:
            yield from archives.tar_members(file)
        return
    with zipfile.ZipFile(package) as outer:
        for name in outer.namelist():
            if name.endswith(".tar.zst"):
                decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
                yield from archives.tar_members(decompressor.stream_reader(outer.open(name)))


def _replace_prefix(path: Path, old: bytes, new: bytes, *, binary: bool) -> None:
    """Replace the prefix that a conda package was built under. A C string keeps its length."""

    def padded(c_string: re.Match[bytes]) -> bytes:
        return c_string[0].replace(old, new).ljust(len(c_string[0]), b"\0")

    if not path.is_file() or path.resolve() != path:
        return  # a link, or a name with "..", could lead outside the package
    data = path.read_bytes()
    if binary:
        path.write_bytes(re.sub(re.escape(old) + rb"[^\0]*", padded, data))
    else:
        path.write_bytes(data.replace(old, new))
    trees.normalize(path, path.stat().st_mode)
