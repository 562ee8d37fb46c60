"""Ageing a drive once for several runs in one process.

Built-in ageing takes milliseconds. Ageing every die through a user's policy can take minutes, and so the process keeps
the drive that it last aged, unused, as an original for later drives to copy. The copy is exact.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.memory import available_bytes
from ssdtwin.common.native import ffi, lib, owned
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.saved_state import layout_of
from ssdtwin.device_models.schemas.flash import FlashProfile


def ageing_key(profile: Profile, seed: int) -> str | None:
    """Equal for drives that age alike. None if there is nothing to gain, or if Python holds the policy's memory."""
    policy = profile.policy
    if not isinstance(profile.settings, FlashProfile) or profile.saved or not policy:
        return None
    if policy.is_python or not policy.ages_every_die:
        return None
    values = profile.settings.native_values()
    # Settling starts from a rested drive, and so does its trial run.
    own = ["rested" if values["state"] == "settled" else values["state"], values["ftl"], values["namespaces"]]
    return repr([layout_of(values), own, policy.digest, policy.parameters, seed])


class _Original:
    def __init__(self) -> None:
        self._key: str | None = None
        self._stack = ExitStack()
        self._pointer = ffi.NULL

    def aged_for(self, key: str, workers: int, open_drive: Callable[[int], Any]) -> Any:
        """The C device, aged now unless it is the last one; NULL if it does not fit.

        `open_drive` takes the memory that its tables may use.
        """
        if key != self._key:
            self.drop()
            # Each worker may hold an original and a copy. The run itself reports any other mistake.
            with suppress(InputError):
                pointer = open_drive(available_bytes() // (2 * workers))
                self._pointer = self._stack.enter_context(owned(pointer, lib.device_close))
            self._key = key
        return self._pointer

    def drop(self) -> None:
        self._stack.close()
        self._key, self._pointer = None, ffi.NULL


ORIGINAL = _Original()
