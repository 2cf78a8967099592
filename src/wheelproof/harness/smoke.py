"""Runs one step of the smoke test. Usage: smoke.py STEP.

It reads request.json and writes report.json, in the current folder. It is never told the right
answers. STEP is imports, generate, server, or the name of one of the probe's features.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import time

# Under emulation, each import here would slow every import test. Even `typing` counts.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]


def main(step: str, request: Json) -> None:
    report_file = os.path.abspath("report.json")
    report: Json = {}
    del sys.path[0]  # the harness's own modules must not hide the wheel's
    if step in ("imports", "generate"):
        absent = _import_all(request["imports"], request["optional"])
        imported = [name for name in request["imports"] if name not in absent]
        report.update(machine=os.uname().machine, imported=imported, not_imported=absent)
        report.update(glibc=_glibc(), page_size=os.sysconf("SC_PAGE_SIZE"))
        _write(report, report_file)  # now, in case the engine crashes
    if step != "imports":
        report.update(_run_probe(step, request))
    report["finished"] = True
    _write(report, report_file)


def _write(report: Json, path: str) -> None:
    with open(path, "w") as file:
        json.dump(report, file)


def _run_probe(step: str, request: Json) -> Json:
    sys.path.insert(0, os.path.dirname(request["probe"]))
    probe = importlib.import_module("probe")
    model = request["model"]
    device = request["device"]
    if step == "generate":
        answer = probe.generate(model, request["prompts"], request["max_tokens"], device)
        return {
            "tokens": [list(map(int, row)) for row in answer["tokens"]],
            "device": str(answer["device"]),
            "server": hasattr(probe, "server_command"),
        }
    if step == "server":
        return {"text": _serve(probe, request)}
    check_feature = getattr(probe, f"check_{step.replace('-', '_')}")
    check_feature(model, device)
    return {}


def _glibc() -> str:
    try:
        return str(os.confstr("CS_GNU_LIBC_VERSION")).removeprefix("glibc ")
    except (ValueError, OSError):  # another C library
        return ""


def _import_all(modules: list[str], optional: list[str]) -> dict[str, str]:
    """Return those of `optional` that need an absent package, each with that package."""
    failed = []
    absent = {}
    for module in modules:
        print(f"importing {module}", flush=True)
        sys.last_value = None
        try:
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            package = _absent_package(error)
            if package and module in optional:
                print(f"skipped {module}: it needs {package}", flush=True)
                absent[module] = package
            else:
                sys.__excepthook__(type(error), error, error.__traceback__)
                failed.append(module)
    if failed:
        sys.exit(f"could not import {', '.join(failed)}")
    return absent


def _absent_package(error: BaseException | None) -> str | None:
    """The package whose absence raised `error`, perhaps through a friendlier ImportError."""
    seen = []
    # An extension that cannot be loaded has a path, and a name that a module lacks has a name.
    while type(error) is ImportError and not (error.path or error.name or error in seen):
        seen.append(error)
        # C code may print the first error in place of chaining it, as NumPy's import_array does.
        error = error.__cause__ or error.__context__ or sys.last_value
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return None
    name = error.name
    is_private = name.startswith("_") and name not in sys.stdlib_module_names
    if "." in name or is_private:
        return None  # a part of the wheel, or of an installed package, is missing
    return name


def _serve(probe: Any, request: Json) -> str:
    import contextlib
    import socket
    import subprocess

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    server = subprocess.Popen(probe.server_command(request["model"], port, request["device"]))
    try:
        while _call(port, probe.READY_PATH)[0] != 200:
            if server.poll() is not None:
                sys.exit(f"the server ended with status {server.returncode} before it was ready")
            time.sleep(0.2)
        path, body = probe.completion_request(
            request["model"], request["text"], request["max_tokens"]
        )
        status, reply = _call(port, path, body)
        if status != 200:
            sys.exit(f"the server answered the completion request with {status}: {reply}")
        return str(probe.completion_text(json.loads(reply)))
    finally:
        server.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(15)
        server.kill()


def _call(port: int, path: str, body: Json | None = None) -> tuple[int | None, str]:
    import contextlib
    import http.client

    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        try:
            if body:
                headers = {"Content-Type": "application/json"}
                connection.request("POST", path, json.dumps(body), headers)
            else:
                connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            return None, str(error)


if __name__ == "__main__":
    with open("request.json", "rb") as request_file:
        main(sys.argv[1], json.load(request_file))
