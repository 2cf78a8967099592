"""Searches around a match, and tells printed errors from warnings and quotations."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from wheelproof.diagnosis.patterns import Haystack, compiled
from wheelproof.diagnosis.rules import rulebook

NEAR = 2500
CLOSE = 300
TITLE_LENGTH = 150

# Examining a match's surroundings is slow, so a pattern that matches very often is sampled.
SAME_WORDING = 500
PER_PATTERN = 2000
LAST = 100

END_OF_MESSAGE = re.compile(r'File "|Traceback \(|```|###|During handling|The above exc|note: ')
_DIGITS = re.compile(r"\d+")


def find_all(haystack: Haystack, patterns: Iterable[str]) -> list[re.Match[str]]:
    matches = []
    for pattern in patterns:
        matches += haystack.find(pattern)
    return sorted(matches, key=re.Match.start)


def find_sample(haystack: Haystack, patterns: Iterable[str]) -> list[re.Match[str]]:
    """Like `find_all`, but of very many like matches return only the first and the last ones."""
    sample = []
    for pattern in patterns:
        matches = haystack.find(pattern)
        counts: Counter[str] = Counter()
        room = PER_PATTERN
        for match in matches[:-LAST]:
            words = wording(match)
            counts[words] += 1
            if room and counts[words] <= SAME_WORDING:
                sample.append(match)
                room -= 1
        sample += matches[-LAST:]
    return sorted(sample, key=re.Match.start)


def wording(match: re.Match[str]) -> str:
    """Return a match and the word after it, without numbers. Repeats of a message share it."""
    following = match.string[match.end() : match.end() + 40].lstrip().partition(" ")[0]
    return _DIGITS.sub("", match[0][:200] + following)


def failure_key(match: re.Match[str]) -> int:
    """Return a number that is equal for messages about the same package or missing file."""
    groups = match.groupdict()
    return hash(groups.get("package") or groups.get("missing") or match.re.pattern)


def preceded(match: re.Match[str], pattern: str, reach: int = CLOSE) -> bool:
    start = max(0, match.start() - reach)
    return bool(compiled(pattern).search(match.string, start, match.start()))


def followed(match: re.Match[str], pattern: str, reach: int = CLOSE) -> bool:
    return bool(compiled(pattern).search(match.string[match.end() : match.end() + reach]))


def surroundings(match: re.Match[str], reach: int = NEAR) -> str:
    return match.string[max(0, match.start() - reach) : match.end() + reach]


def is_printed(match: re.Match[str]) -> bool:
    """Return false for words in source code, or in a sentence that denies or doubts them."""
    return not any(preceded(match, pattern) for pattern in rulebook().markers.not_printed)


def is_told(match: re.Match[str]) -> bool:
    """Return false for an issue form's own words, and for what the reporter only hoped for."""
    return not preceded(match, rulebook().markers.not_told)


def is_warning(match: re.Match[str]) -> bool:
    """Return true for words in a warning, or in a traceback that is known to be caught."""
    markers = rulebook().markers
    if any(preceded(match, pattern) for pattern in markers.warning):
        return True
    return any(preceded(match, pattern, 2 * CLOSE) for pattern in markers.caught)


def is_reported(match: re.Match[str]) -> bool:
    """Return true for words in the title of a bug report, which are its subject."""
    if match.start() > TITLE_LENGTH:
        return False
    return bool(compiled(rulebook().markers.bug_title).match(match.string, 0, match.start()))


def is_mention(match: re.Match[str]) -> bool:
    """Return true for words that a sentence puts in quotation marks."""
    return preceded(match, rulebook().markers.mention)


def is_wrapper(match: re.Match[str]) -> bool:
    """Return true for an error that only says that some other command or process failed."""
    words = match.string[max(0, match.start() - 20) : match.end() + 24]
    return bool(compiled(rulebook().markers.wrapper).search(words))
