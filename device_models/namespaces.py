"""The namespaces of a drive, as a host sees them."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from ssdtwin.common.errors import InputError, check_integer, option_error
from ssdtwin.common.units import format_count
from ssdtwin.device_models.accounts import namespace_ranges
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.schemas.flash import FlashProfile


class Namespace(NamedTuple):
    """A range of the drive's addresses, which is striped over `die_share` of its dies."""

    number: int
    start_bytes: int
    size_bytes: int
    die_share: Fraction


def namespaces_of(profile: Profile) -> list[Namespace]:
    """Empty if the drive is not divided."""
    drive = profile.settings
    if not isinstance(drive, FlashProfile) or not drive.namespaces.shares:
        return []
    shares, own = (drive.native_values()["namespaces"][key] for key in ("shares", "own"))
    owned = [Fraction(share * (kind != "nothing"), sum(shares)) for share, kind in zip(shares, own, strict=True)]
    return [
        Namespace(number, each.start, len(each), owned[number] or 1 - sum(owned, Fraction()))
        for number, each in enumerate(namespace_ranges(drive))
    ]


def chosen_namespaces(profile: Profile, numbers: int | Sequence[int], option: str = "--namespace") -> list[Namespace]:
    """Those of these numbers, or all if there are none."""
    found = namespaces_of(profile)
    listed = numbers if isinstance(numbers, Sequence) else [numbers]
    if listed and not found:
        remedy = "divide it" if isinstance(profile.settings, FlashProfile) else "divide a drive whose kind is flash"
        raise option_error(option, f"{profile.name} has no namespaces; {remedy} by setting namespaces.shares=[1,1]")
    return [found[check_integer(option, each, 0, len(found) - 1)] for each in listed] or found


def too_few_namespaces(profile: Profile, count: int, noun: str, or_else: str = "") -> InputError:
    """For `count` tenants that each need one."""
    return InputError(
        f"{format_count(count, noun)} each need a namespace, and {profile.name} has {len(namespaces_of(profile))}; "
        f"give namespaces.shares a share for each{or_else}",
        code="too-few-namespaces",
        option="namespaces.shares",
    )


def refuse_namespaces(target: object, reason: str) -> None:
    """For a command that needs a whole drive. `reason` follows "has namespaces, and"."""
    if isinstance(target, Profile) and namespaces_of(target):
        raise InputError(
            f"{target.name} has namespaces, and {reason}; use it whole with --set 'namespaces.shares=[]', or use "
            "`replay` or `run`",
            code="has-namespaces",
            option="--device",
        )
