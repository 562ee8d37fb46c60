"""The errors that users see."""

import difflib
import re
from collections.abc import Iterable

_MOST_CHOICES = 40


class SsdtwinError(Exception):
    """A failure that is not a bug, such as a full disk."""


class InputError(SsdtwinError, ValueError):
    """A mistake in a file or an option. The message names the place, the cause and the remedy.

    Programs read `code`, which names the kind of mistake, and `option`, the flag or the profile's key that is at fault.
    """

    def __init__(self, message: str, *, code: str = "bad-input", option: str | None = None) -> None:
        super().__init__(message)
        self.code, self.option = code, option

    def at(self, place: str) -> "InputError":
        """The same mistake, with where it was made."""
        return InputError(f"{place}: {self}", code=self.code, option=self.option)


def without_file_name(error: SsdtwinError, path: object) -> str:
    """The first line of its message, for a list that names the file itself."""
    return re.sub(rf"^{re.escape(str(path))}[:,] ", "", str(error)).partition("\n")[0]


def option_error(option: str, cause: str, *, value: object = None, code: str = "bad-value") -> InputError:
    """`value` is shown after the option, as it would be typed."""
    return InputError(f"{option}{'' if value is None else f' {value}'}: {cause}", code=code, option=option)


def suggest(word: str, choices: Iterable[str], fallback: str | None = None) -> str:
    """The remedy for a name that is not known: the nearest choice, or else `fallback`, or else all of them."""
    known = list(choices)
    nearest = difflib.get_close_matches(word, known, n=1)
    listed = ", ".join(known[:_MOST_CHOICES]) + ", ..." * bool(known[_MOST_CHOICES:])
    return f"did you mean {nearest[0]}?" if nearest else fallback or f"the choices are {listed}"


def check_choice(option: str, value: str, choices: Iterable[str]) -> str:
    known = list(choices)
    if value not in known:
        raise option_error(option, f"{value!r} is not known; {suggest(str(value), known)}")
    return value


def check_integer(option: str, value: int, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise option_error(option, f"{value!r} is not a whole number from {least:,} to {most:,}")
    return int(value)


def refuse_unused(*options: tuple[str, object, object, str]) -> None:
    for option, value, applies, condition in options:
        if value is not None and not applies:
            raise option_error(
                option, f"has an effect only with {condition}; add that, or leave this out", code="no-effect"
            )
