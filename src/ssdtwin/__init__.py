"""An SSD emulator and trace-driven simulator. Each command of the program is one of the functions here."""

from importlib import import_module
from typing import Any

import lazy_loader

from ssdtwin.common.display import Displayed as _Displayed

# `__init__.pyi` lists the names. Each loads on first use, so that a replay does not wait for the libraries of queries.
_find_export, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_Displayed.load_presenter = lambda: import_module(f"{__name__}.rendering.notebook")


def __getattr__(name: str) -> Any:
    return import_module("importlib.metadata").version(__name__) if name == "__version__" else _find_export(name)
