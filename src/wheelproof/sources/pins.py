"""One exact package. It holds no URL, so it is valid for any mirror."""

from __future__ import annotations

from dataclasses import dataclass

from wheelproof.errors import DownloadError

INDEX_WHEELS = ("wheel", "extra-index")
PYTHON_FILES = (*INDEX_WHEELS, "sdist")
"""The providers whose files a Python index serves."""


@dataclass(frozen=True, order=True)
class Pin:
    name: str
    version: str
    provider: str
    """wheel, extra-index, sdist, debian, conda, crates, host, local or git."""
    file: str
    """Its path in its repository. For a Python package from Debian or conda, their name for it."""
    sha256: str = ""

    @property
    def filename(self) -> str:
        return self.file.rpartition("/")[2]


class DroppedError(DownloadError):
    """The repository no longer has a pinned file."""

    def __init__(self, pin: Pin) -> None:
        message = f"{pin.name} {pin.version} is no longer available ({pin.filename})"
        super().__init__(
            message, "Run `wheelproof lock` for this cell.", package=pin.name, status=404
        )
        self.pin = pin
