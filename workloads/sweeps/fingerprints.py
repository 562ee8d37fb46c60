"""Digests of content, which decide whether a finished point still holds."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ssdtwin.common import native
from ssdtwin.common.packed_files import read_errors_named
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.starting_states import for_load

_DIGITS = 32
_FOLDERS = ("common", "device_models", "traces", "simulator", "engine", "workloads")


def digest_of(values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()[:_DIGITS]


def digest_of_files(paths: Iterable[Path]) -> str:
    digests = []
    for path in paths:
        with read_errors_named(str(path)), path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest_of(digests)


@cache
def _package() -> Path:
    return Path(native.__file__).parent.parent


@cache
def source_version() -> str:
    """The release, and a digest of the Python that computes results. It is the same on every machine."""
    sources = sorted(path for folder in _FOLDERS for path in (_package() / folder).rglob("*.py"))
    return f"{version('ssdtwin')}+{digest_of_files(sources)[:8]}"


@cache
def build_version() -> str:
    """That and a digest of the compiled extension, so that a changed model never reuses the old one's results."""
    return f"{source_version()}.{digest_of_files([native.extension_path()])[:8]}"


def profile_digest(profile: Profile) -> str:
    parts = [
        (
            each.path and each.path.resolve(),
            each.settings and each.settings.model_dump(),
            each.policy and each.policy.digest,
            each.state_is_given,
            each.needs_long_run,
            # It must not part the points of a drive that rests anyway from those of an earlier sweep.
            each.rests_like_others and for_load(replace(each, rests_like_others=False), True).state != "rested",
            each.capacity_held_by,
            each.overrides,
        )
        for each in profile.walk()
    ]
    return digest_of([parts, profile.saved and digest_of_files([profile.saved.path])])
