"""Runs a sandbox's commands under a real kernel, which QEMU boots for each one.

QEMU itself runs in a sandbox, with no network. There, one folder holds all that the command may
see, and the guest mounts it with 9p.
"""

from __future__ import annotations

import shlex
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.environments.commands import BindMount, Command, Invocation, expand
from wheelproof.environments.sandbox import Sandbox
from wheelproof.store.keys import digest

MODULES = (
    "virtio_ring",
    "virtio",
    "virtio_pci_legacy_dev",
    "virtio_pci_modern_dev",
    "virtio_pci",
    "netfs",
    "fscache",
    "9pnet",
    "9pnet_virtio",
    "9p",
)
"""In the order of loading. One that is built into the kernel has no file."""

_SHARE = "guest"
_KERNELS_OWN = ("proc", "sys", "dev", "tmp")
_INIT = """#!/busybox sh
/busybox mkdir -p /bin /dev /share /new
/busybox --install -s /bin
mount -t devtmpfs dev /dev
exec </dev/null >/dev/console 2>&1
stty -F /dev/console -onlcr
for module in {modules}; do insmod /$module; done
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose share /share || poweroff -f
mount -t tmpfs root /new
cd /new
mkdir proc sys dev tmp
mount -t proc proc proc
mount -t sysfs sys sys
mount -t devtmpfs dev dev
mkdir dev/shm
mount -t tmpfs shm dev/shm
{entries}
cp /busybox /new/busybox
hostname wheelproof
ip link set lo up
{command}
echo $? >/share/.status/code
sync
poweroff -f
"""


@dataclass(frozen=True)
class VirtualMachine:
    guest: Sandbox
    """What the command sees."""
    host: Sandbox
    """Where QEMU runs."""
    boot_files: Path
    """A root with the kernel, its modules and busybox."""
    qemu: tuple[str, ...]
    """The program, with the options that choose its machine."""
    console: str

    @property
    def key(self) -> str:
        return digest(self.guest.key, self.host.key, self.boot_files.parent.name, self.qemu)

    @property
    def sysroot(self) -> Path:
        return self.guest.sysroot

    @property
    def site_folders(self) -> Sequence[Path]:
        return self.guest.site_folders

    @property
    def native_python(self) -> None:
        return None

    def locate(self, bind: BindMount) -> str:
        return self.guest.locate(bind)

    def invocation(self, command: Command, scratch: Path) -> Invocation:
        binds, links = self._guest_files(command)
        (scratch / "status").mkdir()
        (scratch / "initramfs").write_bytes(self._initramfs(command, binds, links))
        shared = [BindMount(f"{_SHARE}/{bind.name}", bind.path, bind.writable) for bind in binds]
        shared.append(BindMount(f"{_SHARE}/.status", scratch / "status", writable=True))
        kernel = BindMount("kernel", next(self.boot_files.glob("boot/vmlinu*")))
        initramfs = BindMount("initramfs", scratch / "initramfs")

        share = f"local,path=/{_SHARE},mount_tag=share,security_model=none,multidevs=remap"
        qemu = [*self.qemu, "-m", "4G", "-nodefaults", "-no-reboot", "-display", "none"]
        qemu += ["-serial", "stdio", "-virtfs", share, "-kernel", "/kernel"]
        qemu += ["-initrd", "/initramfs", "-append", f"console={self.console} loglevel=2 panic=-1"]
        # QEMU's own status says nothing of the command's.
        script = f'{shlex.join(qemu)} && read -r code </{_SHARE}/.status/code && exit "$code"'
        outer = Command(("dash", "-c", script), "/", (*shared, kernel, initramfs))
        return self.host.invocation(outer, scratch)

    def _guest_files(self, command: Command) -> tuple[list[BindMount], dict[str, str]]:
        """The folders and files that the guest's root holds, and the links at its top."""
        binds = []
        links = {}
        for entry in sorted(self.guest.sysroot.iterdir()):
            if entry.is_symlink():
                links[entry.name] = str(entry.readlink())
            else:
                binds.append(BindMount(entry.name, entry))
        binds += [*self.guest.binds, *command.binds]
        return [bind for bind in binds if _top(bind) not in _KERNELS_OWN], links

    def _initramfs(
        self, command: Command, binds: Sequence[BindMount], links: Mapping[str, str]
    ) -> bytes:
        files = {"busybox": (self.boot_files / "usr/bin/busybox").read_bytes()}
        modules = []
        for name in MODULES:
            for path in (self.boot_files / "usr/lib/modules").rglob(f"{name}.ko"):
                files[path.name] = path.read_bytes()
                modules.append(path.name)

        entries = [shlex.join(("ln", "-s", target, name)) for name, target in links.items()]
        for top in map(shlex.quote, dict.fromkeys(map(_top, binds))):
            entries.append(f"mkdir {top} && mount -o bind /share/{top} {top}")
        variables = expand(self.guest.variables, command.variables)
        settings = [f"{name}={value}" for name, value in variables.items()]
        start = f"cd {shlex.quote(command.cwd)} && exec env -i "
        start += shlex.join((*settings, *command.argv))
        in_root = shlex.join(("chroot", "/new", "/busybox", "sh", "-c", start))
        init = _INIT.format(modules=" ".join(modules), entries="\n".join(entries), command=in_root)
        files["init"] = init.encode()
        return _cpio(files)


def _top(bind: BindMount) -> str:
    return bind.name.partition("/")[0]


def _cpio(files: Mapping[str, bytes]) -> bytes:
    """An archive in the kernel's "newc" format. The standard library has no writer for it."""
    archive = bytearray()
    for number, (name, data) in enumerate([*files.items(), ("TRAILER!!!", b"")], start=1):
        mode = stat.S_IFREG | 0o755
        fields = (number, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        archive += b"070701" + "".join(f"{field:08x}" for field in fields).encode()
        for part in (name.encode() + b"\0", data):
            archive += part
            archive += bytes(-len(archive) % 4)
    return bytes(archive)
