"""Starting this package's small programs.

Each is a process of its own, to outlive ssdtwin or because one that is killed while it waits for its own FUSE
server can never end.
"""

import sys
from pathlib import Path


def helper_words(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(f"{name}.py")), *map(str, arguments)]
