"""Cuts a report into runs of one command each, and says how each ended."""

from __future__ import annotations

import bisect
import re
from collections.abc import Sequence
from dataclasses import dataclass

from wheelproof.diagnosis import matching
from wheelproof.diagnosis.document import Document
from wheelproof.diagnosis.hits import Hit
from wheelproof.diagnosis.matching import CLOSE, find_all, followed, is_mention, is_told
from wheelproof.diagnosis.patterns import Haystack, any_spelling, between
from wheelproof.diagnosis.rules import HINT, NAMES_CAUSE, rulebook

QUOTATION_LENGTH = 24
_QUOTATION_REACH = 200_000

Matches = Sequence[re.Match[str]]


@dataclass(frozen=True)
class Run:
    start: int
    end: int
    hits: list[Hit]
    failures: Matches
    successes: Matches
    recovered: bool
    """Something succeeded later, and this run fell back on it or its error may have been caught."""
    last_phase: int
    """Where the phase that stopped began. The build went on past what earlier phases printed."""

    @property
    def last_success(self) -> int:
        return _last_start(self.successes)

    @property
    def failed(self) -> bool:
        return _last_start(self.failures) > self.last_success


def split(document: Document, hits: list[Hit]) -> list[Run]:
    markers = rulebook().markers
    haystack = document.haystack
    boundaries = [match.end() for match in find_all(haystack, markers.boundary)]
    starts = sorted({0, *document.part_starts, *boundaries})
    spans = list(zip(starts, [*starts[1:], len(document.text)], strict=True))

    stops = _errors(haystack, markers.failure)
    exceptions = [match for match in _errors(haystack, markers.exception) if not _is_echo(match)]
    successes = _successes(haystack, spans)
    phase_ends = find_all(haystack, markers.phase_end)
    hits = [hit for hit in hits if not hit.in_warning and not _is_echo(hit.match)]
    hits = _without_mentions(hits, starts)

    if not stops and not find_all(haystack, markers.complaint):
        told = list(filter(is_told, find_all(haystack, markers.carried_on)))
        went_on = told or _progress(haystack, hits, exceptions)
        if went_on:
            # Nothing stopped, and the log or the reporter says so: any exception was caught.
            hits = []
            exceptions = []
            successes = successes or went_on

    last_success = _last_start(successes)
    hit_starts = [hit.start for hit in hits]
    runs = []
    for start, end in spans:
        own = hits[bisect.bisect_left(hit_starts, start) : bisect.bisect_left(hit_starts, end)]
        standing = [hit for hit in own if not (hit.start < last_success and hit.falls_back)]
        own_stops = between(stops, start, end)
        first_stop = own_stops[0].start() if own_stops else end
        run = Run(
            start=start,
            end=end,
            hits=standing,
            failures=sorted([*own_stops, *between(exceptions, start, end)], key=re.Match.start),
            successes=between(successes, start, end),
            recovered=len(standing) < len(own) or (not own_stops and last_success >= end),
            last_phase=max(start, _last_start(between(phase_ends, start, first_stop))),
        )
        runs.append(run)
    return runs


def _last_start(matches: Matches) -> int:
    return matches[-1].start() if matches else -1


def _errors(haystack: Haystack, patterns: tuple[str, ...]) -> list[re.Match[str]]:
    sample = matching.find_sample(haystack, patterns)
    return [
        match for match in sample if matching.is_printed(match) and not matching.is_warning(match)
    ]


def _successes(haystack: Haystack, spans: list[tuple[int, int]]) -> list[re.Match[str]]:
    markers = rulebook().markers
    found = find_all(haystack, markers.success)
    served = find_all(haystack, markers.served)
    if served and not find_all(haystack, markers.complaint):
        found += served
    # One wheel that was built says nothing of a run in which another was not.
    all_built = find_all(haystack, markers.one_built)
    all_failed = matching.find_sample(haystack, markers.build_failed)
    for start, end in spans:
        built = between(all_built, start, end)
        if all(_built_later(failure, built) for failure in between(all_failed, start, end)):
            found += built
    return sorted(found, key=re.Match.start)


def _built_later(failure: re.Match[str], built: Matches) -> bool:
    name = any_spelling(failure["package"])
    later = between(built, failure.start(), len(failure.string))
    return any(followed(match, rf"^{name}\b") for match in later)


def _is_echo(match: re.Match[str]) -> bool:
    """Return true if a sentence quotes a message that the log shows further on."""
    if not is_mention(match):
        return False
    quotation = re.split(r'["`”]', match.string[match.start() : match.start() + CLOSE])[0]
    if len(quotation) < QUOTATION_LENGTH:
        return False
    after = match.start() + len(quotation)
    return match.string.find(quotation[-QUOTATION_LENGTH:], after, after + _QUOTATION_REACH) >= 0


def _without_mentions(hits: list[Hit], starts: list[int]) -> list[Hit]:
    """Drop each error that a sentence quotes, unless it explains all that the logs then show."""
    mentioned = {hit.start for hit in hits if is_mention(hit.match)}
    last_shown = {}
    for hit in hits:
        if hit.start not in mentioned and hit.strength > HINT:
            last_shown[hit.cause] = hit.start
    kept = []
    for hit in hits:
        run_start = starts[bisect.bisect_right(starts, hit.start) - 1]
        shown = {cause for cause, offset in last_shown.items() if offset >= run_start}
        explained = {hit.cause, *rulebook().cause[hit.cause].explains}
        if hit.start not in mentioned or shown <= explained:
            kept.append(hit)
    return kept


def _progress(haystack: Haystack, hits: list[Hit], exceptions: Matches) -> list[re.Match[str]]:
    """Return the signs of ordinary work after the last error."""
    last_error = _last_start(exceptions)
    for hit in hits:
        if hit.strength == NAMES_CAUSE and rulebook().cause[hit.cause].fatal:
            return []
        last_error = max(last_error, hit.start)
    signs = find_all(haystack, rulebook().markers.progress)
    return list(between(signs, last_error + 1, len(haystack.text)))
