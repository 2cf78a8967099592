"""Picks the advice that fits a failure and its machine, and fills in the report's own values."""

from __future__ import annotations

import re
from collections.abc import Iterable

from wheelproof.diagnosis.hits import Hit
from wheelproof.diagnosis.machine import Machine
from wheelproof.diagnosis.matching import CLOSE, END_OF_MESSAGE, NEAR, TITLE_LENGTH
from wheelproof.diagnosis.patterns import compiled
from wheelproof.diagnosis.rules import HINT, Advice, rulebook

_UNNAMED = {"package": "the package", "release": "the package", "missing": "what the error names"}
_IN_COMMAND = re.compile(r"\{package\}(?=[^`]*`(?:[^`]*`[^`]*`)*[^`]*$)")
_LOWER_CASE_START = re.compile(r"(^|\. )the package")


def advise(hit: Hit, values: dict[str, str], machine: Machine) -> str:
    """Return the most specific advice that applies."""
    book = rulebook()
    values = values | _groups(hit.match)
    choices = list(book.advice.get(hit.cause, ()))
    if hit.rule.advice:
        choices.insert(0, Advice(hit.rule.advice))
    choices.append(Advice(book.cause[hit.cause].advice))
    return _best(choices, hit, values, machine) or ""


def with_notes(advice: str, hit: Hit, values: dict[str, str], machine: Machine) -> str:
    """Add each topic's first note that applies, such as why the installer took no wheel."""
    for choices in rulebook().note.values():
        unsaid = [note for note in choices if not _is_said(note, advice)]
        note = _best(unsaid, hit, values, machine)
        if note and note.partition(". ")[0] not in advice:
            advice = f"{advice} {note}"
    suggestion = _suggestion(hit)
    if suggestion and suggestion["setting"] not in advice:
        advice = f'{advice} The report itself suggests: "{suggestion[0]}".'
    return advice


def _is_said(note: Advice, advice: str) -> bool:
    return bool(note.unless and compiled(note.unless).search(advice))


def _suggestion(hit: Hit) -> re.Match[str] | None:
    """Return a sentence, in the error's own message, that names a setting to change."""
    after = hit.match.string[hit.start : hit.match.end() + CLOSE]
    message = END_OF_MESSAGE.split(after)[0]
    return compiled(rulebook().markers.suggestion).search(message)


def _best(
    choices: Iterable[Advice], hit: Hit, values: dict[str, str], machine: Machine
) -> str | None:
    """Return the first text that applies, but prefer one about the error or the title."""
    distant = None
    for advice in choices:
        if not _applies(advice, hit, values, machine):
            continue
        if not advice.find:
            text = _filled(advice.text, values)
            if text:
                return distant or text
            continue
        match = _search_close(hit, advice.find)
        if match:
            text = _filled(advice.text, values | _groups(match))
            if text:
                return text
        elif not distant:
            match = _search_within(hit, advice.find, NEAR)
            if match:
                distant = _filled(advice.text, values | _groups(match))
    return distant


def _filled(text: str, values: dict[str, str]) -> str | None:
    """Return None if the text names a value that the report does not give."""
    if "package" not in values:
        text = _IN_COMMAND.sub("PACKAGE", text)
    try:
        filled = text.format_map(_UNNAMED | values)
    except KeyError:
        return None
    return _LOWER_CASE_START.sub(r"\1The package", filled)


def _applies(advice: Advice, hit: Hit, values: dict[str, str], machine: Machine) -> bool:
    if advice.causes and hit.cause not in advice.causes:
        return False
    if advice.only_likely and hit.strength > HINT:
        return False
    if advice.packages and values.get("package") not in advice.packages:
        return False
    if advice.projects and machine.setting.project not in advice.projects:
        return False
    if not machine.traits.isdisjoint(advice.not_machine):
        return False
    return machine.traits.issuperset(advice.machine)


def _search_close(hit: Hit, pattern: str) -> re.Match[str] | None:
    """Search the hit's own message, then what stands just before it, then the title."""
    return (
        _search_within(hit, pattern, 0)
        or _search_within(hit, pattern, CLOSE)
        or compiled(pattern).search(hit.match.string, 0, TITLE_LENGTH)
    )


def _search_within(hit: Hit, pattern: str, reach: int) -> re.Match[str] | None:
    start = max(0, hit.start - reach)
    return compiled(pattern).search(hit.match.string, start, hit.match.end() + max(reach, CLOSE))


def _groups(match: re.Match[str]) -> dict[str, str]:
    """Return a match's named groups, without those that are cleaned elsewhere."""
    groups = match.groupdict()
    return {name: text for name, text in groups.items() if text and name not in _UNNAMED}
