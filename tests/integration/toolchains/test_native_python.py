"""A cross build's backend and Cython run on the host's Python, and still see the target."""

import json
import re

import pytest

from support import samples

full = pytest.mark.full
FACTS = """
    import importlib.machinery, json, os, platform, re, site, ssl, struct, sys, sysconfig
    from packaging import markers, tags

    facts = {
        "uname": [platform.machine(), os.uname().machine, platform.libc_ver()],
        "paths": [sys.executable, sys.prefix, sys.base_prefix, site.getsitepackages(), os.__file__],
        "sysconfig": [sysconfig.get_platform(), sysconfig.get_paths()],
        "variables": sysconfig.get_config_vars("EXT_SUFFIX", "CFLAGS", "LIBDIR", "MULTIARCH"),
        "suffixes": importlib.machinery.EXTENSION_SUFFIXES,
        "sizes": [sys.maxsize, sys.byteorder, struct.calcsize("bPlnd")],
        "markers": markers.default_environment(),
        "tags": [str(tag) for tag in tags.sys_tags()],
        "environment": sorted(name for name in os.environ if re.match("LD_|PYTHON|WHEEL", name)),
    }
    print("facts", json.dumps(facts))
    print("interpreter", os.readlink("/proc/self/exe"))
"""
BOTH_PYTHONS = """
    import runpy, subprocess, sys
    runpy.run_path("facts.py")
    subprocess.run([sys.executable, "facts.py"], check=True)
"""
COMPILE = """
import subprocess, sysconfig
include = "-I" + sysconfig.get_path("include")
subprocess.run(["gcc", "-shared", "-fPIC", include, "made.c", "-o", "made.so"], check=True)
"""
CATCHES_THE_ERROR = """
import pathlib
assert not pathlib.Path("begun").exists()
pathlib.Path("begun").touch()
try:
    import made
    print("answer", made.answer())
except BaseException:
    print("answer none")
"""
IN_A_CHILD = """
import os
if not os.fork():
    import made
    print("answer", made.answer())
    os._exit(0)
os.wait()
"""
THROUGH_CTYPES = """
import ctypes
print("answer", ctypes.CDLL("./made.so").plain())
"""


@pytest.fixture
def build(wheelproof, tmp_path):
    """Builds these files, and returns the status and the build's log."""

    def run(files, *words):
        samples.write(tmp_path / "sample", files)
        result = wheelproof("build", "--source", "sample", "--wheel-only", "--json", *words).json
        (log,) = tmp_path.glob("dist/*/build.log")
        return result["status"], log.read_text()

    return run


@pytest.mark.parametrize(
    ("arch", "python", "is_native"),
    [
        ("ppc64le", "3.11", True),
        pytest.param("ppc64le", "3.14", True, marks=full),
        pytest.param("aarch64", "3.11", True, marks=full),
        pytest.param("riscv64", "3.13", True, marks=full),
        pytest.param("s390x", "3.11", False, marks=full),
        pytest.param("armv7l", "3.11", False, marks=full),
    ],
)
def test_the_backend_gets_the_answers_of_the_targets_python(build, arch, python, is_native):
    files = samples.pure_files(script=BOTH_PYTHONS, build_requires=["packaging"])
    status, log = build(files | {"facts.py": FACTS}, "--arch", arch, "--python", python)
    assert status == "passed", log
    backends, targets = map(json.loads, re.findall(r"(?m)^facts (.*)", log))
    assert backends == targets
    assert backends["markers"]["platform_machine"] == arch
    interpreters = re.findall(r"(?m)^interpreter (.*)", log)
    assert ["native" in path for path in interpreters] == [is_native, False]


@pytest.mark.parametrize("script", [CATCHES_THE_ERROR, IN_A_CHILD, THROUGH_CTYPES], ids=range(3))
def test_a_backend_that_loads_the_targets_code_starts_again_emulated(build, script):
    files = samples.pure_files(script=COMPILE + script)
    files["made.c"] = samples.EXTENSION.replace("NAME", "made") + "int plain(void) { return 42; }\n"
    status, log = build(files, "--arch", "ppc64le")
    assert status == "passed", log
    assert log.count("needs the target's Python") == 1
    assert re.findall(r"(?m)^answer (.*)", log) == ["42"]


def test_a_backend_that_fails_does_not_run_twice(build):
    files = samples.pure_files(script="print('attempt'); raise SystemExit('no')")
    status, log = build(files, "--arch", "ppc64le")
    assert status == "failed"
    assert log.splitlines().count("attempt") == 1


@pytest.mark.parametrize(
    ("arch", "python"),
    [
        ("ppc64le", "3.11"),
        pytest.param("s390x", "3.11", marks=full),
        pytest.param("aarch64", "3.12", marks=full),
    ],
)
def test_cython_runs_natively_and_sees_the_target(build, arch, python):
    script = """
        import os, subprocess, sys
        os.environ["PYTHONPATH"] = "hook"
        for command in ([sys.executable, "-mcython"], [sys.executable, "-m", "cython"], ["cython"]):
            subprocess.run([*command, "-3", "machine.pyx"], check=True)
            subprocess.run(["grep", "-o", "-m1", '"built for [a-z0-9_]*"', "machine.c"], check=True)
            os.remove("machine.c")
    """
    hook = """
        import atexit, os
        atexit.register(lambda: print("interpreter", os.readlink("/proc/self/exe")))
    """
    files = samples.pure_files(script=script, build_requires=["cython<3.1"])
    files["hook/sitecustomize.py"] = hook
    files["machine.pyx"] = 'DEF TEXT = "built for " + UNAME_MACHINE\ntext = TEXT\n'
    status, log = build(files, "--arch", arch, "--python", python)
    assert status == "passed", log
    assert log.count(f'"built for {arch}"') == 3
    assert len(re.findall(r"(?m)^interpreter .*native", log)) == 3
