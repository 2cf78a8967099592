"""Files in the cache, by their hash. A file whose hash is wrong is never kept."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from wheelproof.errors import DownloadError
from wheelproof.sources.pins import DroppedError, Pin
from wheelproof.sources.web import OfflineError, Web
from wheelproof.store.cache import Cache
from wheelproof.store.keys import digest, file_sha256

NOT_FOUND = (404, 410)

_KIND = "downloads"

T = TypeVar("T")
R = TypeVar("R")


class WrongHashError(DownloadError):
    def __init__(self, pin: Pin, found: str) -> None:
        super().__init__(
            f"{pin.filename} has the SHA-256 {found}, but {pin.name} is pinned to {pin.sha256}",
            "The file was changed on its way or on the server. It is not kept. Try another mirror.",
            package=pin.name,
        )


class Downloads:
    def __init__(self, cache: Cache, web: Web) -> None:
        self.cache = cache
        self.web = web

    def fetch(self, pin: Pin, urls: Callable[[], Iterable[str]]) -> Path:
        """The pinned file, from the first of `urls` that has it."""
        return self.fetch_with(pin, lambda path: self._save_first(pin, urls(), path))

    def fetch_with(self, pin: Pin, save: Callable[[Path], str]) -> Path:
        """The pinned file. If the cache lacks it, `save` writes it and returns its SHA-256."""

        def make(folder: Path) -> None:
            found = save(folder / pin.filename)
            if found != pin.sha256:
                raise WrongHashError(pin, found)

        # The cache checks only sizes and times. The caller reads it all, so a hash is cheap.
        if self.has(pin):
            kept = self.cache.entry(_KIND, _key(pin), make) / pin.filename
            if file_sha256(kept) == pin.sha256:
                return kept
            self.cache.discard(_KIND, _key(pin))
        self.require_cached([pin])
        return self.cache.entry(_KIND, _key(pin), make) / pin.filename

    def add_hash(self, pin: Pin, url: str, check: Callable[[Path], None] | None = None) -> Pin:
        """Download a file for which its repository gives no SHA-256, and return its full pin.

        A name does not identify a file, so this always asks the server. `check` may refuse it.
        """
        with self.cache.scratch() as scratch:
            path = scratch / pin.filename
            hashed = dataclasses.replace(pin, sha256=self._save_first(pin, [url], path))
            if check:
                check(path)
            self.cache.entry(_KIND, _key(hashed), lambda folder: path.rename(folder / path.name))
        return hashed

    def has(self, pin: Pin) -> bool:
        return self.cache.has(_KIND, _key(pin))

    def require_cached(self, pins: Iterable[Pin]) -> None:
        """Mark the files as used, so that pruning keeps them. Offline, name all missing ones."""
        missing = set()
        for pin in pins:
            self.cache.keep(_KIND, _key(pin))
            if self.web.offline and not self.has(pin):
                missing.add(pin.filename)
        if missing:
            raise OfflineError(*sorted(missing))

    def each(self, work: Callable[[T], R], items: Iterable[T], threads: int = 6) -> list[R]:
        """`work` for every item, several at a time. The first error, or Ctrl-C, ends the rest."""
        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(work, items))
            except BaseException:
                self.cancel(pool)
                raise

    def cancel(self, pool: ThreadPoolExecutor) -> None:
        """Drop the pool's waiting work, end the downloads under way, and wait for its threads."""
        self.web.cancelled = True
        pool.shutdown(cancel_futures=True)
        self.web.cancelled = False

    def _save_first(self, pin: Pin, urls: Iterable[str], path: Path) -> str:
        for url in urls:
            try:
                return self.web.save(url, f"{pin.name} {pin.version}", path)
            except DownloadError as error:
                if error.status not in NOT_FOUND:
                    raise
        raise DroppedError(pin)


def _key(pin: Pin) -> str:
    return digest(pin.filename, pin.sha256)
