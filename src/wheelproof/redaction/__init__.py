"""Hides passwords and tokens. All that wheelproof prints, logs or publishes passes through here.

A secret is hidden by its value, wherever that appears. Credentials in a URL are hidden even if no
setting holds them.
"""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from pathlib import Path
from typing import Any, TextIO, cast

from wheelproof.redaction import secrets
from wheelproof.redaction.spellings import SecretPattern

MASK = "****"

_SHORTEST = 4
_LONGEST_LINE = 1 << 20
_OVERLAP = 1 << 14
_URL_CREDENTIALS = re.compile(r"://(?:(?<=http://)|(?<=https://)|(?=[^\s/:@]*:))[^\s/\"<>]+@")
_QUERY_SECRET = re.compile(rf"(?i)([?&](?:amp;)?{secrets.SECRET_PARAMETER}=)[^\s&#\"'<>\\]*[\w=%]")
# Programs look files and cells up by these fields. They never come from a secret, but a weak
# password can equal one.
_IDENTIFYING_FIELDS = frozenset(
    ("arch", "file", "log", "name", "project", "proof", "required_proof", "sha256", "status")
)

_remembered: set[str] = set()


def redact(text: str) -> str:
    """`text` with each secret replaced by MASK."""
    return _redact(text, _current_patterns())


def _redact(text: str, patterns: list[SecretPattern]) -> str:
    for pattern in patterns:
        if pattern.literal in text:
            text = re.sub(pattern.regex, MASK, text)
    if "://" in text:
        text = _URL_CREDENTIALS.sub(f"://{MASK}@", text)
        text = _QUERY_SECRET.sub(rf"\1{MASK}", text)
    return text


def remember(*arguments: str) -> None:
    """Also hide the secrets in these words of a request: URLs, and NAME=VALUE pairs."""
    for argument in arguments:
        _remembered.update(secrets.in_argument(argument))


def redact_data(value: Any) -> Any:
    """A copy of a JSON value in which each string is redacted."""
    return _redact_data(value, _current_patterns())


def _redact_data(value: Any, patterns: list[SecretPattern]) -> Any:
    if isinstance(value, str):
        return _redact(value, patterns)
    if isinstance(value, list | tuple):
        return [_redact_data(item, patterns) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {}
    for field, item in value.items():
        is_name = isinstance(item, str) and re.fullmatch(r"[\w.+/-]+", item)
        if is_name and field in _IDENTIFYING_FIELDS:
            copy[field] = item
        else:
            copy[field] = _redact_data(item, patterns)
    return copy


def json_text(document: object) -> str:
    """`document` as redacted JSON, ending in a newline. It stays valid whatever the secrets are."""
    return _Redacted(json.dumps(redact_data(document), indent=2) + "\n")


def write_text(path: Path, text: str) -> None:
    """Write a text file that people will read or publish."""
    path.write_text(redact(text), encoding="utf-8", errors="backslashreplace")


def without_credentials(url: str) -> str:
    """A URL that may be published: it has no user, password, query or token."""
    scheme, separator, rest = url.partition("://")
    location = re.split(r"[?#]", secrets.split_userinfo(rest)[1])[0]
    return redact(f"{scheme}{separator}{location}").replace(f"/t/{MASK}/", "/")


def filter_terminal() -> None:
    """Redact all that this process writes to sys.stdout and sys.stderr from now on."""
    if not isinstance(sys.stdout, _RedactingStream):
        sys.stdout = cast("TextIO", _RedactingStream(sys.stdout))
    if not isinstance(sys.stderr, _RedactingStream):
        sys.stderr = cast("TextIO", _RedactingStream(sys.stderr))


class OutputFilter:
    """Redacts a command's output, which comes in pieces that may end in the middle of a secret."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        """The redacted lines that `chunk` completes."""
        data = self._held + chunk
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > _LONGEST_LINE:
            data = _redact_bytes(data)
            self._held = data[-_OVERLAP:]
            return data[:-_OVERLAP]
        self._held = data[end:]
        return _redact_bytes(data[:end])

    def finish(self) -> bytes:
        """The last line, if it had no line end."""
        rest = self._held
        self._held = b""
        return _redact_bytes(rest)


class _Redacted(str):
    """Text that the terminal's filter leaves as it is."""


class _RedactingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(text if isinstance(text, _Redacted) else redact(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _redact_bytes(data: bytes) -> bytes:
    return redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _current_patterns() -> list[SecretPattern]:
    return _patterns(tuple(os.environ.items()), frozenset(_remembered))


@functools.lru_cache(maxsize=1)
def _patterns(environment: object, remembered: frozenset[str]) -> list[SecretPattern]:
    """Longest first, as one secret may hold another. `environment` is only the cache's key."""
    values = {value.strip() for value in (*secrets.configured(), *remembered)}
    ordered = sorted(values, key=lambda value: (-len(value), value))
    return [SecretPattern.of(value) for value in ordered if len(value) >= _SHORTEST]
