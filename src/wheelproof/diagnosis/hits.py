"""Finds the places where a rule matches and its conditions hold."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from wheelproof.diagnosis import matching
from wheelproof.diagnosis.checks import CHECKS
from wheelproof.diagnosis.document import Document
from wheelproof.diagnosis.machine import Machine
from wheelproof.diagnosis.matching import NEAR, followed, preceded
from wheelproof.diagnosis.patterns import Haystack
from wheelproof.diagnosis.rules import Rule, rulebook


@dataclass(frozen=True)
class Hit:
    """One match of one rule. One that is `in_warning` cannot have stopped a command by itself."""

    rule: Rule
    match: re.Match[str]
    in_warning: bool = False

    @property
    def start(self) -> int:
        return self.match.start()

    @property
    def cause(self) -> str:
        return self.rule.cause

    @property
    def strength(self) -> int:
        return self.rule.strength

    @property
    def falls_back(self) -> bool:
        """Whether the log says that the command then tried something else."""
        return bool(self.rule.fallback and followed(self.match, self.rule.fallback))

    def group(self, name: str) -> str | None:
        return self.match.groupdict().get(name)


def find_hits(haystack: Haystack, machine: Machine) -> list[Hit]:
    hits: list[Hit] = []
    for rule in rulebook().rule:
        if _suits(rule, machine):
            hits += _hits(rule, haystack, machine)
    return sorted(hits, key=lambda hit: hit.start)


def count_left_out(document: Document) -> int:
    """Return how many packages, files or messages appear only in errors that were not examined."""
    present = set(document.skipped)
    examined: set[int] = set()
    for rule in rulebook().rule:
        present.update(map(matching.failure_key, matching.find_all(document.haystack, rule.match)))
        sample = matching.find_sample(document.haystack, rule.match)
        examined.update(map(matching.failure_key, sample))
    return len(present - examined)


def _suits(rule: Rule, machine: Machine) -> bool:
    if rule.machine and machine.traits.isdisjoint(rule.machine):
        return False
    return machine.traits.isdisjoint(rule.not_machine)


def _hits(rule: Rule, haystack: Haystack, machine: Machine) -> Iterator[Hit]:
    matches = matching.find_sample(haystack, rule.match)
    if matches and rule.anywhere and not any(map(haystack.find, rule.anywhere)):
        return
    for match in matches:
        if rule.check and not CHECKS[rule.check](match, machine):
            continue
        if _has_required_context(rule, match) and not _has_forbidden_context(rule, match):
            in_warning = matching.is_warning(match) and not matching.is_reported(match)
            yield Hit(rule, match, in_warning and not rule.in_warning)


def _has_required_context(rule: Rule, match: re.Match[str]) -> bool:
    if rule.before and not preceded(match, rule.before, NEAR):
        return False
    if rule.after and not followed(match, rule.after, NEAR):
        return False
    return not rule.near or _near(match, rule.near)


def _has_forbidden_context(rule: Rule, match: re.Match[str]) -> bool:
    if rule.not_before and preceded(match, rule.not_before):
        return True
    if rule.not_after and followed(match, rule.not_after):
        return True
    if rule.not_near and _near(match, rule.not_near):
        return True
    return not matching.is_printed(match)


def _near(match: re.Match[str], pattern: str) -> bool:
    return preceded(match, pattern, NEAR) or followed(match, pattern, NEAR)
