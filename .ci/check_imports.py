"""Check that each folder's Python imports and C includes reach only the folders below it."""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. Folders on one level may not use each other.
LEVELS = [["common"], ["device_models", "traces"], ["simulator"], ["engine"], ["workloads"], ["validation"], ["labs"]]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders}
SEAM = "simulator/csrc/seam/seam.h"


def python_imports(path: Path) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.lineno, f"{node.module}.{alias.name}") for alias in node.names)


def c_includes(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s+"(.+)"', line):
            yield number, match[1]


def may_use(folder: str, used: str, whole_name: str) -> bool:
    if used == folder or (folder, used) == ("common", "_native"):
        return True
    if folder == "engine":
        return used == "common" or whole_name == SEAM
    return LEVEL_OF.get(used, len(LEVELS)) < LEVEL_OF[folder]


def problems(root: Path) -> Iterator[str]:
    for path in sorted(path for folder in [*LEVEL_OF, "src/ssdtwin"] for path in (root / folder).rglob("*")):
        folder = path.relative_to(root).parts[0]
        place = path.relative_to(root)
        for line, name in python_imports(path) if path.suffix == ".py" else ():
            package, _, inside = name.partition(".")
            if package in LEVEL_OF:
                yield f"{place}:{line}: import ssdtwin.{name}; the bare name works only in a checkout"
            elif package == "ssdtwin" and folder != "src" and not may_use(folder, inside.partition(".")[0], name):
                yield f"{place}:{line}: {folder} may not import {name}"
        for line, name in c_includes(path) if path.suffix in (".c", ".h") and folder != "src" else ():
            if not may_use(folder, name.partition("/")[0], name):
                yield f"{place}:{line}: {folder} may not include {name}"


if __name__ == "__main__":
    found = list(problems(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent))
    print("\n".join(found) or "Imports all point downwards.")
    sys.exit(bool(found))
