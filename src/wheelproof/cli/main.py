"""The `wheelproof` command. Each module under verbs/ is one verb."""

from __future__ import annotations

import ast
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from wheelproof import redaction
from wheelproof.cli.output import print_json
from wheelproof.cli.parser import verb_parser
from wheelproof.errors import UsageError, WheelproofError, suggest

INTERRUPTED = 130


def verbs() -> dict[str, str]:
    """Each verb with its line of help, read without importing it."""
    found = {}
    for path in sorted(Path(__file__).with_name("verbs").glob("[!_]*.py")):
        docstring = ast.get_docstring(ast.parse(path.read_bytes()))
        found[path.stem] = str(docstring).splitlines()[0]
    return found


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    _prepare_process()
    redaction.remember(*words)
    redaction.filter_terminal()
    try:
        return _run(words)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Or Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        path = error.filename2 or error.filename  # a copy names its source first
        place = f"{path}: " if path else ""
        return _report(
            WheelproofError(f"{place}{error.strerror or error}", "Correct that and run it again."),
            words,
        )
    except WheelproofError as error:
        return _report(error, words)


def _run(words: list[str]) -> int:
    known = verbs()
    if not words or words[0] in ("-h", "--help", "help"):
        _print_usage(known)
        return 0 if words else 2
    name, *words = words
    if name == "--version":
        from importlib.metadata import version  # slow to import

        print("wheelproof", version("wheelproof"))
        return 0
    if name not in known:
        raise UsageError(f"unknown verb {name!r}", suggest(name, known))

    verb = importlib.import_module(f"wheelproof.cli.verbs.{name}")
    parser = verb_parser(name, verb)
    rest: list[str] = []
    # A verb that has `rest` takes the words after -- as they are.
    if "--" in words and parser.get_default("rest") is not None:
        separator = words.index("--")
        rest = words[separator + 1 :]
        words = words[:separator]
    if "--" in words:
        arguments = parser.parse_args(words)
    else:
        arguments = parser.parse_intermixed_args(words)  # an optional word may follow an option
    arguments.rest = rest
    return int(verb.run(arguments))


def _print_usage(known: dict[str, str]) -> None:
    print("usage: wheelproof VERB [--help] ...\n\nverbs:")
    for name, text in known.items():
        print(f"  {name:<12}{text}")
    print("\nexample:\n  wheelproof build --arch ppc64le")


def _report(error: WheelproofError, words: list[str]) -> int:
    print(f"error: {error.message}", file=sys.stderr)
    if error.advice:
        print(error.advice, file=sys.stderr)
    if "--json" in words:
        details = {"message": error.message, "advice": error.advice, "cause": error.cause}
        print_json({"error": details})
    return error.exit_status


def _prepare_process() -> None:
    for name in ("SIGTERM", "SIGHUP"):
        # Clean up as after Ctrl-C, unless the caller has the signal ignored, as nohup does.
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
