"""Hosts that are not this one, `doctor`, and working with no network."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.pylock import Pylock

import wheelproof as package
from support import hosts, samples
from wheelproof.backends.root_resolver import RootResolver
from wheelproof.environments.roots import RootBuilder
from wheelproof.pipeline.opening import open_builder
from wheelproof.plan.request import Options, Request
from wheelproof.settings import Settings
from wheelproof.targets.architectures import host_architecture
from wheelproof.toolchains import runtime

# Stands in for macOS or Windows as far as imports go.
# Libraries that choose by platform are loaded as Linux's first.
NOT_LINUX = """
import os, platform, sys
import asyncio, filelock, platformdirs, pypi_simple, requests, subprocess, uuid
sys.platform = sys.argv.pop(1)
platform.system = lambda: "Elsewhere"
platform.machine = lambda: "arm64"
sys.modules.update(dict.fromkeys(["auditwheel", "wheelproof.environments.launch.kernel"]))
del os.sched_getaffinity
if sys.platform == "win32":
    sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
    del os.killpg, os.getuid, os.uname, os.fork
from wheelproof.cli.main import main
sys.exit(main())
"""
# Moves into a root and becomes an ordinary user there. The network stays the host's.
ENTER = """
import json, os, sys
from wheelproof.environments.launch import namespaces
root, binds, argv = json.loads(sys.argv[1])
namespaces.mount("tmpfs", root, "tmpfs", 0)
for source, target in binds:
    namespaces.bind(source, root + target, writable=True)
for name in ("bin", "lib", "lib64"):
    os.symlink("usr/" + name, f"{root}/{name}")
namespaces.pivot_root(root)
namespaces.unshare_user(0, user=1000, group=1000)
os.chdir("/work")
os.execv(argv[0], argv)
"""


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_without_linux_the_reading_verbs_work_and_build_says_what_to_use(
    tmp_path, index, unique, system
):
    def run(*words):
        command = [sys.executable, "-c", NOT_LINUX, system, *words, "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode, json.loads(done.stdout)

    samples.write(tmp_path / "src", samples.pure_files(unique))
    change = samples.patch(f"pkg/{unique}.py", "VALUE = 1", "VALUE = 2")
    samples.write(tmp_path, {f"patches/{unique}/1.0/0001-change.patch": change})
    cell = ("--source", "src", "--arch", "aarch64")
    status, result = run("build", *cell)
    assert (status, result["status"], "WSL 2" in result["diagnosis"]["advice"]) == (
        1,
        "blocked",
        True,
    )
    status, checked = run("check", *cell)
    assert (status, checked["blockers"]) == (0, [])
    (tmp_path / "log").write_text("ERROR: No matching distribution found for triton\n")
    assert run("diagnose", "log")[1]["package"] == "triton"
    run("report", "dist")
    assert unique in (tmp_path / "dist/index.html").read_text()
    status, found = run("doctor")
    assert (status, found["ready"]) == (1, False)


def test_doctor_names_each_gap_with_its_fix(tmp_path):
    def checks(**how):
        status, found = hosts.run_json(tmp_path, "doctor", **how)
        return status, {check["name"]: check for check in found["checks"]}

    status, found = checks(
        host=hosts.NO_NAMESPACES, env={"WHEELPROOF_INDEX_URL": "https://me:hunter2@example.org"}
    )
    assert (status, found["ppc64le"]["text"]) == (0, "emulated; sandbox: proot")
    assert "sysctl" in found["namespaces"]["fix"]
    assert "hunter2" not in json.dumps(found)
    status, found = checks(env={"WHEELPROOF_CACHE": "/dev/null/cache"})
    assert (status, found["cache"]["status"], "WHEELPROOF_CACHE" in found["cache"]["fix"]) == (
        1,
        "stop",
        True,
    )


@pytest.mark.skipif(
    sys.version_info[:2] != (3, 11), reason="our dependencies must suit Debian's Python"
)
@pytest.mark.parametrize("cold", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_foreign_build_by_an_ordinary_user_on_a_host_that_has_only_python(tmp_path, unique, cold):
    samples.write(tmp_path / "src", samples.c_files(prelude=f"/* {unique} */"))
    with open_builder(Request(project="sample", source=str(tmp_path / "src")), Options()) as job:
        layout = RootResolver(job.plan.base, job.repos, job.locker).resolve(
            "host", runtime.runtime(job.plan.base, host_architecture(), "3.11")
        )
        cached = RootBuilder(job.repos, job.repos.fetch, "3.11").root(layout)
    # Its Python writes bytecode, and the build would take that for damage to the cache's entry.
    root = shutil.copytree(cached, tmp_path / "host", symlinks=True)
    assert not [
        name
        for name in ("apt", "dpkg", "dpkg-deb", "gcc", "patch", "sh")
        if (root / "usr/bin" / name).exists()
    ]
    samples.write(
        tmp_path,
        {
            "src/note": "a\n",
            "patches/sample/1.0/0001-change.patch": samples.patch("note", "a", "b"),
        },
    )
    for name in ("root", "tmp", "cache"):
        (tmp_path / name).mkdir()
    settings, site, source = (
        Settings.discover(),
        Path(pytest.__file__).parents[1],
        Path(package.__file__).parents[1],
    )
    binds = [
        (root / "usr", "/usr"),
        (tmp_path, "/work"),
        (tmp_path / "tmp", "/tmp"),
        (site, "/site"),
    ]
    binds += [(source, "/opt/src"), (tmp_path / "cache" if cold else settings.cache, "/cache")]
    kept = ("/proc", "/sys", "/dev", "/etc/resolv.conf", "/etc/hosts", settings.certificates)
    binds += [(path, path) for path in kept if path]
    variables = {
        "PYTHONPATH": "/opt/src:/site",
        "PATH": "/usr/bin",
        "HOME": "/tmp",
        "WHEELPROOF_CACHE": "/cache",
    }
    variables |= {
        "WHEELPROOF_DEBIAN_MIRROR": settings.debian_mirror,
        "WHEELPROOF_DEBIAN_SECURITY_MIRROR": settings.debian_security_mirror,
        "WHEELPROOF_INDEX_URL": settings.index,
    }
    variables |= {
        "WHEELPROOF_DEBIAN_SNAPSHOT": settings.debian_snapshot,
        "PIP_CERT": settings.certificates,
    }
    argv = [
        "/usr/bin/python3",
        "-m",
        "wheelproof",
        "build",
        "sample",
        "--source",
        "src",
        "--version",
        "1.0",
    ]
    spec = json.dumps(
        [tmp_path / "root", binds, [*argv, "--arch", "ppc64le", "--json"]], default=str
    )
    variables = {name: value for name, value in variables.items() if value}
    done = subprocess.run(
        ["unshare", "-Urm", sys.executable, "-c", ENTER, spec], env=variables, capture_output=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    result = json.loads(done.stdout)
    assert (result["smoke"]["machine"], result["deviations"], len(result["patches"])) == (
        "ppc64le",
        [],
        1,
    )


@pytest.fixture
def locked(tmp_path, wheelproof, index, unique):
    """A locked project on the index, which runs on two packages from there."""
    for name in ("a", "b"):
        index.publish(samples.wheel(unique + name, "1"))
    index.publish(
        samples.sdist(
            unique, "1.0", samples.pure_files(unique, requires=[unique + "a", unique + "b"])
        )
    )
    assert wheelproof("lock", unique).status == 0
    return unique


def test_offline_lists_all_that_is_missing_and_then_needs_no_network(tmp_path, index, locked):
    offline = ("build", locked, "--version", "1.0", "--offline", "--frozen", "--rebuild")
    status, result = hosts.run_json(
        tmp_path, *offline, env={"WHEELPROOF_CACHE": str(tmp_path / "empty")}
    )
    said = "\n".join(line["text"] for line in result["diagnosis"]["evidence"])
    assert status == 1
    assert all(
        name in said
        for name in (f"{locked}-1.0.tar.gz", f"{locked}a-1-", f"{locked}b-1-", "gcc-12_", "patch_")
    )
    online = hosts.run_json(tmp_path, "build", locked)[1]
    status, result = hosts.run_json(tmp_path, *offline, host=hosts.NO_NETWORK)
    assert (status, result["wheel"], result["stages"][3]["cached"]) == (0, online["wheel"], False)


def test_a_lock_is_exported_as_it_stands_and_without_credentials(
    tmp_path, wheelproof, index, locked
):
    index.publish(samples.wheel(locked + "a", "2"))
    env = {"WHEELPROOF_INDEX_URL": index.url.replace("://", "://me:hunter2@") + "/simple/"}
    for name in ("pylock.toml", "constraints.txt"):
        assert wheelproof("lock", locked, "--export", name, "--frozen", env=env).status == 0
    assert (tmp_path / "constraints.txt").read_text().splitlines()[1:] == [
        f"{locked}a==1",
        f"{locked}b==1",
    ]
    first, _ = Pylock.from_dict(tomllib.loads((tmp_path / "pylock.toml").read_text())).packages
    assert first.wheels[0].url == f"{index.url}/files/{locked}a-1-py3-none-any.whl"
