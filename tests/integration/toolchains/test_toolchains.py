"""Real compilers on tiny projects: the hybrid root, ccache, old glibcs and missing headers."""

import io
import re
import zipfile

import pytest
from elftools.elf.elffile import ELFFile

from support import samples
from wheelproof.targets.architectures import host_architecture

full = pytest.mark.full
FOREIGN = ["ppc64le", pytest.param("aarch64", marks=full), pytest.param("armv7l", marks=full)]
BASELINE = {
    "ppc64le": ("POWER9", "_ARCH_PWR9"),
    "aarch64": ("0xd08", "__ARM_FEATURE_CRC32"),
    "armv7l": ("ARMv7", "__ARM_NEON"),
}
PROJECT = '[project]\nname = "sample"\nversion = "1.0"\n'
TWICE = "int twice(int x) { return 2 * x; }\n"
NEEDS_LIBRARIES = (
    "#include <zlib.h>\nint twice(int);\nint use(void) { return twice(*zlibVersion()); }\n"
    + samples.EXTENSION.replace("NAME", "sample")
)
MODERN_CXX = """
#include <Python.h>
#include <condition_variable>
#include <filesystem>
#include <random>
#include <sstream>
#include <thread>
static int ended;
struct Local { ~Local() { ended++; } };
static bool works() {
    std::thread([] { thread_local Local local; }).join();
    std::mutex mutex;
    std::unique_lock<std::mutex> lock(mutex);
    std::condition_variable().wait_for(lock, std::chrono::milliseconds(1));
    std::random_device()();
    std::ostringstream text;
    text << 1.5L << std::filesystem::exists("/usr");
    try { std::stoi("x"); }
    catch (const std::invalid_argument &) { return ended == 1 && text.str() == "1.51"; }
    return false;
}
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "sample", nullptr, -1, nullptr};
PyMODINIT_FUNC PyInit_sample() { return works() ? PyModule_Create(&module) : nullptr; }
"""


@pytest.fixture
def build(wheelproof, tmp_path):
    """Builds these files. The result gains `log` (the build's) and `binary` (its extension)."""

    def run(files, *words, status=0):
        samples.write(tmp_path / "sample", files)
        done = wheelproof("build", "sample", "--source", "sample", "--json", *words)
        assert done.status == status, done.out + done.err
        result = done.json
        folder = max(
            tmp_path.glob("dist/*/build.log"), key=lambda log: log.stat().st_mtime_ns
        ).parent
        result["log"] = (folder / "build.log").read_text()
        if result["wheel"]:
            with zipfile.ZipFile(folder / result["wheel"]["file"]) as wheel:
                names = [
                    name
                    for name in wheel.namelist()
                    if name.startswith("sample.") and name.endswith(".so")
                ]
                result["binary"] = names and ELFFile(io.BytesIO(wheel.read(names[0])))
        return result

    return run


def shell_sample(script, **files):
    return samples.pure_files(
        script="import subprocess\nsubprocess.run(['sh', '-e', 'run.sh'], check=True)"
    ) | {
        "run.sh": script,
        **{f"{name}.c": text for name, text in files.items()},
    }


def pyproject(backend, *requires):
    return f'[build-system]\nrequires = {list(requires)!r}\nbuild-backend = "{backend}"\n{PROJECT}'


@pytest.mark.parametrize("arch", FOREIGN)
def test_a_build_sees_the_targets_baseline_while_its_tools_run_natively(build, arch):
    script = """
        echo machine $(uname -m) $(python -c 'import platform; print(platform.machine())')
        cat /proc/cpuinfo
        gcc -march=native -dM -E - </dev/null
        for tool in $(gcc -print-prog-name=cc1plus) $(which as ld cmake make ninja sh); do
            echo tool $(od -An -j18 -N1 -tu1 $tool)
        done
        gcc -O2 -flto -c twice.c && ar rcs libtwice.a twice.o
        gcc -O2 -flto main.c libtwice.a $(pkg-config --libs zlib) -o main && ./main
    """
    main = "#include <stdio.h>\nint twice(int);\n"
    main += 'int main(void) { printf("twice %d\\n", twice(21)); }\n'
    log = build(shell_sample(script, twice=TWICE, main=main), "--arch", arch)["log"]
    cpu, macro = BASELINE[arch]
    assert f"machine {arch} {arch}\n" in log
    assert cpu in log
    assert "avx2" not in log
    assert f"#define {macro} 1" in log
    assert [line for line in log.splitlines() if line.startswith("tool")] == [
        f"tool {host_architecture().elf_number}"
    ] * 7
    assert "twice 42" in log


def test_hybrid_and_emulated_builds_give_the_same_machine_code(build):
    loop = """
        double sum(const float *v, int n) { double s = 0; while (n--) s += v[n] * v[n]; return s; }
    """
    files = samples.c_files(prelude=loop)
    files["setup.py"] = files["setup.py"].replace('["sample.c"]', '["sample.c", "shape.cc"]')
    files["shape.cc"] = """
        struct Shape { virtual int area(int); };
        int Shape::area(int x) { return x ? x * x : throw 1; }
    """
    ways = [
        build(files, "--arch", "ppc64le", "--toolchain", way)["binary"]
        for way in ("native", "emulated")
    ]
    hybrid, emulated = (
        {
            s.name: s.data()
            for s in binary.iter_sections()
            if s["sh_flags"] & 2 and "build-id" not in s.name
        }
        for binary in ways
    )
    assert len(hybrid[".text"]) > 200
    assert hybrid == emulated


def test_an_edit_compiles_only_the_file_that_it_touched(build, unique):
    script = """
        export CCACHE_STATSLOG=/tmp/log
        gcc -c kept.c && gcc -c edited.c
        grep -E '^(direct_cache_hit|cache_miss|recache)' /tmp/log
    """

    def outcomes(value, *words):
        files = shell_sample(script, kept=f"int {unique};", edited=f"int {unique} = {value};")
        return [
            line
            for line in build(files, *words)["log"].splitlines()
            if re.fullmatch(r"\w*cache\w*", line)
        ]

    assert outcomes(1) == ["cache_miss", "cache_miss"]
    assert outcomes(2) == ["direct_cache_hit", "cache_miss"]
    assert outcomes(2, "--rebuild") == ["recache", "recache"]


@pytest.mark.parametrize("arch", FOREIGN)
def test_scikit_build_core_gets_native_cmake_and_ninja_from_the_index(build, arch):
    cmake = """
        cmake_minimum_required(VERSION 3.20)
        project(sample C)
        file(READ ${CMAKE_COMMAND} machine OFFSET 18 LIMIT 1 HEX)
        set(target ${CMAKE_SYSTEM_PROCESSOR})
        message(STATUS "${CMAKE_COMMAND} is for ${machine} and builds for ${target}")
        find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
        find_package(ZLIB REQUIRED)
        python_add_library(sample MODULE WITH_SOABI sample.c twice.c)
        target_link_libraries(sample PRIVATE ZLIB::ZLIB)
        install(TARGETS sample DESTINATION .)
    """
    files = {"CMakeLists.txt": cmake, "sample.c": NEEDS_LIBRARIES, "twice.c": TWICE}
    files["pyproject.toml"] = pyproject(
        "scikit_build_core.build", "scikit-build-core", "cmake", "ninja"
    )
    result = build(files, "--arch", arch)
    assert (
        f"/data/bin/cmake is for {host_architecture().elf_number:x} and builds for {arch}"
        in result["log"]
    )
    assert result["proof"] == "imported"


@full
@pytest.mark.parametrize("arch", BASELINE)
def test_meson_python_builds_with_lto_and_cython(build, arch):
    meson = """
        project('sample', 'c', 'cython', default_options: ['b_lto=true'])
        python = import('python').find_installation(pure: false)
        twice = static_library('twice', 'twice.c')
        zlib = dependency('zlib')
        python.extension_module('sample', 'sample.pyx',
            link_with: twice, dependencies: zlib, install: true)
    """
    code = (
        'cdef extern from *:\n    "int twice(int);"\n    int twice(int)\nassert twice(21) == 42\n'
    )
    files = {"meson.build": meson, "sample.pyx": code, "twice.c": TWICE}
    result = build(
        files | {"pyproject.toml": pyproject("mesonpy", "meson-python", "cython")}, "--arch", arch
    )
    assert result["proof"] == "imported"


@pytest.mark.parametrize(
    ("arch", "base"),
    [
        ("ppc64le", "debian-12"),
        pytest.param("aarch64", "debian-12", marks=full),
        pytest.param("x86_64", "debian-12", marks=full),
        pytest.param("aarch64", "debian-13", marks=full),
        pytest.param("ppc64le", "debian-testing", marks=full),
    ],
)
def test_modern_cxx_is_built_for_an_old_glibc(build, arch, base):
    setup = samples.c_files()["setup.py"].replace("sample.c", "sample.cc")
    files = {"setup.py": setup, "sample.cc": MODERN_CXX}
    result = build(files, "--arch", arch, "--base", base, "--glibc", "2.28")
    assert result["proof"] == "imported"
    assert result["smoke"]["glibc"] in ("2.17", "2.28")
    assert result["wheel"]["file"].endswith(f"-manylinux_2_28_{arch}.whl")
    needs = result["binary"].get_section_by_name(".gnu.version_r").iter_versions()
    versions = {version.name for _, wanted in needs for version in wanted}
    assert max(int(name.split(".")[1]) for name in versions if name.startswith("GLIBC_")) <= 28
    assert not [name for name in versions if name.startswith(("GLIBCXX", "CXXABI"))]


def test_a_function_that_the_old_glibc_lacks_fails_the_audit(build):
    prelude = "int gettid(void);\nint thread(void) { return gettid(); }\n"
    result = build(
        samples.c_files(prelude=prelude), "--arch", "ppc64le", "--glibc", "2.28", status=1
    )
    assert result["diagnosis"]["cause"] == "abi-mismatch"
    assert "gettid (glibc 2.30)" in str(result["diagnosis"]["evidence"])


def test_a_missing_header_is_named_with_the_package_that_cures_it(build):
    prelude = "#include <yaml.h>\nconst char *version(void) { return yaml_get_version_string(); }\n"
    files = samples.c_files(prelude=prelude, options="libraries=['yaml']")
    diagnosis = build(files, status=1)["diagnosis"]
    assert diagnosis["cause"] == "missing-system-library"
    assert "--system-package libyaml-dev" in diagnosis["advice"]
    cured = build(files, "--system-package", "libyaml-dev")
    assert cured["proof"] == "imported"
    assert "libyaml" in str(cured["audit"]["bundled"])


def test_an_optional_extension_that_did_not_compile_is_a_deviation(build):
    files = samples.c_files(prelude="#include <yaml.h>\n", options="optional=True")
    files["setup.py"] = files["setup.py"].replace(
        "ext_modules", "py_modules=['plain'], ext_modules"
    )
    (deviation,) = build(files | {"plain.py": ""})["deviations"]
    assert "optional extension sample" in deviation
    assert "--system-package libyaml-dev" in deviation


@full
@pytest.mark.parametrize("arch", BASELINE)
@pytest.mark.parametrize("project", ["markupsafe", "msgpack", "pyyaml", "regex", "ujson"])
def test_plain_sdists_need_no_recipe(wheelproof, project, arch):
    result = wheelproof("build", project, "--arch", arch, "--json").json
    assert (result["status"], result["proof"], result["smoke"]["machine"]) == (
        "passed",
        "imported",
        arch,
    )
    assert result["audit"]["extensions"] or "optional extension" in result["deviations"][0]
