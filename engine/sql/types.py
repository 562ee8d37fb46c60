"""The types of columns and expressions."""

from dataclasses import dataclass
from typing import Literal

TypeKind = Literal["integer", "decimal", "double", "date", "text", "boolean"]

# The width of a sum of integers or decimals.
WIDE_BYTES = 16


@dataclass(frozen=True)
class SqlType:
    """In the engine a decimal is an integer times 10^-scale, and a date counts days from 1970."""

    kind: TypeKind
    scale: int = 0
    width_bytes: int = 8

    @property
    def is_exact_number(self) -> bool:
        return self.kind in ("integer", "decimal")

    @property
    def is_number(self) -> bool:
        return self.is_exact_number or self.kind == "double"

    @property
    def is_wide(self) -> bool:
        return self.is_exact_number and self.width_bytes == WIDE_BYTES


INTEGER = SqlType("integer")
DOUBLE = SqlType("double")
DATE = SqlType("date")
BOOLEAN = SqlType("boolean")
FLAG = SqlType("text", width_bytes=1)
