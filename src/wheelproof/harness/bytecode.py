"""Compiles the Python files in a folder that will be seen at /. Usage: bytecode.py FOLDER.

It starts once for each package, so it imports little: compileall and pathlib take longer to import
than most packages take to compile.
"""

import gc
import os
import py_compile
import sys

_NEVER_IMPORTED = ("test", "tests", "idlelib", "lib2to3")


def main(top: str) -> None:
    gc.disable()  # compiling makes no cycles
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in _NEVER_IMPORTED]
        for name in names:
            path = os.path.join(folder, name)
            # A link, such as Debian's sitecustomize.py, could lead to the host's own file.
            if name.endswith(".py") and not os.path.islink(path):
                _compile(path, path.removeprefix(top))


def _compile(path: str, seen_as: str) -> None:
    """A file that does not compile, such as a template or an old example, is skipped."""
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    try:
        py_compile.compile(path, dfile=seen_as, quiet=2, invalidation_mode=mode)
    except OSError:  # such as a link in place of its bytecode
        return


if __name__ == "__main__":
    main(sys.argv[1])
