"""An environment with a read-only root, no network and nothing of the caller's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelproof.environments import launcher, restrictions
from wheelproof.environments.commands import BindMount, Command, Invocation, expand
from wheelproof.environments.isolation import Mode
from wheelproof.environments.launch import settings
from wheelproof.environments.launch.settings import Launch, Mount, Namespaces
from wheelproof.environments.mounts import entries_of, with_mount
from wheelproof.environments.proot import HOST_VIEW, Proot, fake_root
from wheelproof.targets.architectures import Architecture

_NOT_FROM_THE_ROOT = ("/proc", "/sys", "/dev", "/tmp")
_PROOT_FOLDER = "/wheelproof/proot"
_QEMU = "/wheelproof/qemu"


@dataclass(frozen=True)
class Emulator:
    program: Path
    arch: Architecture

    @property
    def rule(self) -> str:
        """A binfmt_misc line for its programs."""
        magic, mask = self.arch.program_pattern
        # F opens the emulator at once, while it is still in view.
        fields = (self.arch.name, "M", "", _escape(magic), _escape(mask), str(self.program), "F")
        return "\x1f".join(("", *fields))  # a path may hold the usual separators


@dataclass(frozen=True)
class Sandbox:
    key: str
    sysroot: Path
    variables: Mapping[str, str]
    site_folders: tuple[Path, ...] = ()
    binds: tuple[BindMount, ...] = ()
    """What every command sees beside the root, such as the virtual environment."""
    emulator: Emulator | None = None
    mode: Mode = Mode.NAMESPACES
    proot: Proot | None = None
    uses_gpu: bool = False
    native_python: str | None = None

    def locate(self, bind: BindMount) -> str:
        return f"/{bind.name}"

    def invocation(self, command: Command, scratch: Path) -> Invocation:
        (scratch / "root").mkdir()
        (scratch / "tmp").mkdir()
        mounts = self._mounts(command, scratch)
        launch = Launch(command.argv, expand(self.variables, command.variables), command.cwd)
        if self.mode is Mode.NAMESPACES:
            launch = self._in_namespaces(launch, scratch, mounts)
        elif self.mode is Mode.BOTH:
            launch = self._in_namespaces_with_proot(launch, scratch, mounts)
        else:
            launch = self._under_proot(launch, scratch, mounts, loopback=command.loopback)
        return launcher.invocation(launch, scratch)

    def _mounts(self, command: Command, scratch: Path) -> list[Mount]:
        mounts = [top for top in entries_of(self.sysroot) if top.target not in _NOT_FROM_THE_ROOT]
        for bind in (BindMount("tmp", scratch / "tmp", True), *self.binds, *command.binds):
            added = Mount(str(bind.path), self.locate(bind), "rw" if bind.writable else "ro")
            mounts = with_mount(mounts, added)
        return mounts

    def _in_namespaces(self, launch: Launch, scratch: Path, mounts: list[Mount]) -> Launch:
        rules = (self.emulator.rule,) if self.emulator else ()
        return launch._replace(namespaces=Namespaces(str(scratch / "root"), tuple(mounts), rules))

    def _in_namespaces_with_proot(
        self, launch: Launch, scratch: Path, mounts: list[Mount]
    ) -> Launch:
        """The namespaces confine the command. proot, inside them, only starts the emulator."""
        assert self.proot
        assert self.emulator
        (scratch / "view").mkdir()
        self.proot.write_loader(scratch / "view/loader")
        tools = (
            Mount(str(self.proot.root), _PROOT_FOLDER, "ro"),
            Mount(str(self.emulator.program), _QEMU, "ro"),
            Mount(str(scratch / "view"), HOST_VIEW, "ro"),
        )
        argv = (*self.proot.argv(_PROOT_FOLDER), "-q", _QEMU)
        return launch._replace(
            namespaces=Namespaces(str(scratch / "root"), (*mounts, *tools)),
            proot=settings.Proot(argv, f"{HOST_VIEW}/loader", self._has_shell()),
        )

    def _under_proot(
        self, launch: Launch, scratch: Path, mounts: list[Mount], *, loopback: bool
    ) -> Launch:
        assert self.proot
        emulator = self.emulator.program if self.emulator else None
        root = fake_root(self.proot, scratch, mounts, emulator)
        reachable = list(root.mounts)
        if self.uses_gpu:
            restrictions.require_gpu_possible()
            reachable.append(Mount("/proc", "/proc", "rw"))
        self.proot.write_loader(scratch / "loader")
        argv = (*root.argv, "-w", launch.cwd)
        return launch._replace(
            cwd=str(scratch),
            proot=settings.Proot(argv, str(scratch / "loader"), self._has_shell()),
            restrictions=restrictions.for_command(reachable, loopback=loopback),
        )

    def _has_shell(self) -> bool:
        return (self.sysroot / "usr/bin/sh").is_symlink()


def _escape(data: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in data)
