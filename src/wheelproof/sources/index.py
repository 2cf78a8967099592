"""Python package indexes: their files, and a wheel's requirements without its download."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import functools
import hashlib
import re
import tarfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packaging.tags import Tag
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wheelproof import events
from wheelproof.errors import DownloadError, UsageError
from wheelproof.redaction import without_credentials
from wheelproof.settings import Settings
from wheelproof.sources import metadata
from wheelproof.sources.downloads import NOT_FOUND, Downloads
from wheelproof.sources.pins import DroppedError, Pin
from wheelproof.sources.web import CancelledError, OfflineError
from wheelproof.store.headers import HeaderTooLargeError, LimitedTarFile
from wheelproof.store.keys import digest

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage
    from requests import Response

_FINDS_PACKAGES = re.compile(r"pip's (find-links|extra-index-url|keyring-provider|pre)")
_HASH_NAMES = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
# An index does not say when a file was yanked. Most are yanked within days of their upload.
_TIME_TO_YANK = datetime.timedelta(days=7)


@dataclass(frozen=True)
class IndexFile:
    pin: Pin
    """Its SHA-256 is empty if the index gives none. `Index.pin` fills it in."""
    version: Version
    tags: frozenset[Tag] | None
    """None for an sdist."""
    url: str
    requires_python: str | None
    """As the index gives it. Many indexes leave it out."""
    yanked: bool
    size: int | None
    metadata_url: str | None
    uploaded: datetime.date | None = None
    """In UTC. Only an index that serves JSON gives it (PEP 700)."""
    hashes: Mapping[str, str] = field(default_factory=dict, compare=False)
    metadata_hashes: Mapping[str, str] = field(default_factory=dict, compare=False)


class Index:
    def __init__(self, settings: Settings, downloads: Downloads) -> None:
        self.addresses = digest(settings.index, settings.extra_indexes)
        """Stands for the indexes' URLs in a cache key."""
        self.extra_indexes = settings.extra_indexes
        self._settings = settings
        self._downloads = downloads
        self._pages: dict[str, list[IndexFile]] = {}
        self._hashed: dict[str, Pin] = {}
        self._no_upload_times: set[str] = set()
        self._undated: set[str] = set()
        self._skipped: dict[str, DownloadError] = {}

    @property
    def deviations(self) -> list[str]:
        texts = [_skipped_text(error) for error in self._skipped.values()]
        return texts + [_undated_text(name) for name in sorted(self._undated)]

    def with_unread_settings(self, advice: str) -> str:
        """Advice about a missing package. pip may find it through a setting that is not read."""
        names = [name for name in self._settings.not_read if _FINDS_PACKAGES.search(name)]
        if not names:
            return advice
        return f"{advice} wheelproof does not read {', '.join(names)}."

    def files(self, name: str, as_of: str | None = None) -> list[IndexFile]:
        """The project's wheels and sdists on all indexes, newest first. Empty if none knows it.

        `as_of` is a day such as 2025-03-04. It leaves out what was uploaded later.
        """
        if name not in self._pages:
            found = self._listed(name)
            self._pages[name] = sorted(found, key=lambda file: file.version, reverse=True)
        if self._skipped:
            self._downloads.cache.mark_provisional()
        if as_of:
            return self._files_as_of(name, datetime.date.fromisoformat(as_of))
        return self._pages[name]

    def pin(self, file: IndexFile) -> Pin:
        """The file's pin, with a hash even where its index gives none."""
        if file.pin.sha256:
            return file.pin
        if file.url not in self._hashed:
            check = functools.partial(_check_unpinned, file)
            self._hashed[file.url] = self._downloads.add_hash(file.pin, file.url, check)
        self._downloads.cache.mark_provisional()
        return self._hashed[file.url]

    def fetch(self, pin: Pin) -> Path:
        return self._downloads.fetch(pin, lambda: [file.url for file in self._files_of(pin)])

    def public_url(self, pin: Pin) -> str:
        """Where the file is today, without credentials."""
        url = self._files_of(pin)[0].url
        public = without_credentials(url)
        if public != url:
            events.listener().warning(f"the URL of {pin.filename} is written without credentials")
        return public

    def wheel_requirements(self, file: IndexFile) -> list[str]:
        return metadata.requires_dist(self.wheel_metadata(file))

    def wheel_metadata(self, file: IndexFile) -> bytes:
        if not file.pin.sha256:
            return metadata.wheel_metadata(self.fetch(self.pin(file)))

        def make(folder: Path) -> None:
            (folder / "METADATA").write_bytes(self._download_metadata(file))

        entry = self._downloads.cache.entry("metadata", digest(file.pin), make)
        return (entry / "METADATA").read_bytes()

    def _files_as_of(self, name: str, day: datetime.date) -> list[IndexFile]:
        files = []
        for file in self._pages[name]:
            if file.uploaded and file.uploaded <= day:
                yanked = file.yanked and day - file.uploaded > _TIME_TO_YANK
                files.append(dataclasses.replace(file, yanked=yanked))
        if name in self._no_upload_times:
            message = f"--as-of needs upload times, and the index gives none for {name}"
            advice = (
                "Set WHEELPROOF_INDEX_URL to an index that serves them (PEP 700), such as PyPI."
            )
            raise UsageError(message, advice, package=name)
        if name not in self._undated and not all(file.uploaded for file in self._pages[name]):
            self._undated.add(name)
            events.listener().warning(_undated_text(name))
        return files

    def _files_of(self, pin: Pin) -> list[IndexFile]:
        """The files that have the pin's name, those with its hash first."""
        listed = self._pages.get(pin.name) or self._listed(pin.name, only=pin.file)
        named = [file for file in listed if file.pin.file == pin.file]
        if not named:
            # While an index is down, its files are not gone.
            raise next(iter(self._skipped.values()), DroppedError(pin))
        named.sort(key=lambda file: self._hashed.get(file.url, file.pin).sha256 != pin.sha256)
        return named

    def _download_metadata(self, file: IndexFile) -> bytes:
        web = self._downloads.web
        what = f"{file.pin.name} {file.version}"
        if file.metadata_url:
            with contextlib.suppress(DownloadError):  # mirrors often advertise it, yet lack it
                data = web.get(file.metadata_url, what).content
                if _is_metadata(data, file.metadata_hashes):
                    return data
        by_ranges = metadata.remote_wheel_metadata(web, file.url, what, file.size or 0)
        return by_ranges or metadata.wheel_metadata(self.fetch(file.pin))

    def _listed(self, name: str, only: str | None = None) -> list[IndexFile]:
        """What all indexes list. With `only`, a file's name, the others may be left out."""
        found = self._main_files(name, only)
        if found and not any(file.uploaded for file in found) and not only:
            self._no_upload_times.add(name)
        for index in self._settings.extra_indexes:
            found += self._extra_files(index, name, only)
        return found

    def _main_files(self, name: str, only: str | None) -> list[IndexFile]:
        import pypi_simple  # slow to import, and a cached cell never needs it

        index = self._settings.index or pypi_simple.PYPI_SIMPLE_ENDPOINT
        try:
            return self._read_page(index, name, "wheel", only)
        except DownloadError as error:
            # With no other index to ask, a 403 is more likely a wrong password, and is reported.
            if error.status == HTTPStatus.FORBIDDEN and self._settings.extra_indexes:
                return []
            raise

    def _extra_files(self, index: str, name: str, only: str | None) -> list[IndexFile]:
        """As pip does, skip an extra index that fails."""
        if index in self._skipped:
            return []
        try:
            return self._read_page(index, name, "extra-index", only)
        except (OfflineError, CancelledError):
            raise
        except DownloadError as error:
            # An index on S3, such as PyTorch's, answers 403 for a project that it lacks.
            if error.status != HTTPStatus.FORBIDDEN and index not in self._skipped:
                self._skipped[index] = error
                events.listener().warning(_skipped_text(error))
            return []

    def _read_page(self, index: str, name: str, provider: str, only: str | None) -> list[IndexFile]:
        import pypi_simple

        base, separator, query = index.partition("?")
        url = f"{base.rstrip('/')}/{name}/{separator}{query}"
        headers = {"Accept": pypi_simple.ACCEPT_JSON_PREFERRED}
        try:
            response = self._downloads.web.get(url, f"{name} (its index page)", headers)
            packages = _parse_page(response, name, only)
        except DownloadError as error:
            if error.status in NOT_FOUND:
                return []
            raise
        except (ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
            message = f"{without_credentials(url)} did not answer as a package index does"
            advice = "Check the index's URL: it usually ends in /simple/."
            raise DownloadError(message, advice, package=name) from error
        files = [_index_file(package, name, provider, url) for package in packages]
        return [file for file in files if file]


def _parse_page(response: Response, name: str, only: str | None) -> list[DistributionPackage]:
    """A page may list 10,000 files, and parsing them all takes a second."""
    import pypi_simple

    if not only or "json" not in response.headers.get("Content-Type", ""):
        return pypi_simple.ProjectPage.from_response(response, name).packages
    page = response.json()
    with contextlib.suppress(TypeError, KeyError):  # pypi_simple refuses such a page below
        page["files"] = [file for file in page["files"] if file["filename"] == only]
    return pypi_simple.ProjectPage.from_json_data(page, response.url).packages


def _skipped_text(error: DownloadError) -> str:
    return f"an extra index was skipped: {error.message}"


def _undated_text(name: str) -> str:
    return f"--as-of leaves out the files of {name} that have no upload time"


def _index_file(
    package: DistributionPackage, name: str, provider: str, page: str
) -> IndexFile | None:
    """None for a file that is no wheel or sdist of the project."""
    tags: frozenset[Tag] | None = None
    try:
        if package.filename.endswith(".whl"):
            project, version, _, tags = parse_wheel_filename(package.filename)
        else:
            project, version = parse_sdist_filename(package.filename)
            provider = "sdist"
    except ValueError:
        return None
    if project != name or "/" in package.filename:
        return None
    url = _with_credentials(package.url, page)
    location, separator, query = url.partition("?")
    sha256 = package.digests.get("sha256", "").lower()
    upload_time = package.upload_time
    return IndexFile(
        pin=Pin(name, str(version), provider, package.filename, sha256),
        version=version,
        tags=tags,
        url=url,
        requires_python=package.requires_python,
        yanked=package.is_yanked,
        size=package.size,
        metadata_url=f"{location}.metadata{separator}{query}" if package.has_metadata else None,
        uploaded=upload_time.astimezone(datetime.UTC).date() if upload_time else None,
        hashes=package.digests,
        metadata_hashes=package.metadata_digests or {},
    )


def _with_credentials(url: str, page: str) -> str:
    """An index's credentials also serve the files on its own host, as with pip."""
    if "@" not in page:
        return url
    file = urlsplit(url)
    index = urlsplit(page)
    if (file.scheme, file.netloc) != (index.scheme, index.netloc.rpartition("@")[2]):
        return url
    return file._replace(netloc=index.netloc).geturl()


def _is_metadata(data: bytes, hashes: Mapping[str, str]) -> bool:
    """False for a damaged file, and for an error page that a proxy served in its place."""
    for name in hashes.keys() & _HASH_NAMES:
        if hashlib.new(name, data, usedforsecurity=False).hexdigest() != hashes[name].lower():
            return False
    return "Name" in metadata.parse(data)


def _check_unpinned(file: IndexFile, path: Path) -> None:
    """Refuse a download that has no SHA-256 if it fails another hash, or is no archive."""
    advice = "It was not kept. Check the index and the proxy, then run it again."
    for name in file.hashes.keys() & _HASH_NAMES:
        found = hashlib.new(name, usedforsecurity=False)
        with path.open("rb") as stream:
            while chunk := stream.read(1 << 20):
                found.update(chunk)
        if found.hexdigest() != file.hashes[name].lower():
            message = f"{path.name} does not have the {name} hash that its index gives"
            raise DownloadError(message, advice, package=file.pin.name)
    if zipfile.is_zipfile(path):
        return
    try:
        LimitedTarFile.open(path).close()
    except (tarfile.TarError, EOFError, HeaderTooLargeError) as error:
        message = f"what the index served as {path.name} is no archive"
        raise DownloadError(message, advice, package=file.pin.name) from error
