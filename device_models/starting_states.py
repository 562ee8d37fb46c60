"""Choosing the state in which a drive starts."""

from collections.abc import Iterable
from dataclasses import replace

from ssdtwin.device_models.profiles import Profile, SolidProfile
from ssdtwin.device_models.schemas.base import State
from ssdtwin.device_models.schemas.flash import FlashProfile


def in_state(profile: Profile, state: State) -> Profile:
    """The same drive or array, with other contents at the start."""
    settings = profile.settings
    if isinstance(settings, SolidProfile):
        settings = settings.model_copy(update={"state": state})
    return replace(profile, settings=settings, members=tuple(in_state(member, state) for member in profile.members))


def _is_state_fixed(profile: Profile) -> bool:
    return profile.state_is_given or bool(profile.settings and "state" in profile.settings.calibration.pinned)


def for_load(profile: Profile, writes: bool, *, in_order: bool = False, reads: bool = False) -> Profile:
    """The profile in its starting state for a load: the user's, else the profile's, else rested if the load writes.

    A load that writes `in_order` keeps the state in which a calibrated drive's sequential writes were measured. A zoned
    drive starts empty for a load that writes, unless it also `reads`.
    """
    settings = profile.settings
    if not writes or settings is None or _is_state_fixed(profile):
        return profile
    if profile.zoned:
        return profile if reads or profile.zoned.state else in_state(profile, "fresh")
    if in_order and "write" in settings.calibration.loads:
        # An aged drive would first have to clear its scattered data, and so miss the rate that was measured.
        return profile
    record = settings.calibration
    was_measured_aged = record.aged_by_writes and not in_order
    if isinstance(settings, FlashProfile) and (settings.state is None or was_measured_aged):
        # What a rest would gain is only assumed, so the run starts as the drive was measured.
        is_guess = settings.idle_free_share and "ftl.idle_free_share" not in (
            *record.fitted,
            *record.pinned,
            *profile.overrides,
        )
        is_steady = was_measured_aged and is_guess and not profile.rests_like_others
        return in_state(profile, "steady" if is_steady else "rested")
    return replace(profile, members=tuple(for_load(member, writes, in_order=in_order) for member in profile.members))


def some_rest_by_default(profiles: Iterable[Profile]) -> bool:
    """If so, all must: a rest can change a drive's latency by more than drives differ."""
    unfixed = (for_load(each, True) for each in profiles if not each.saved and not _is_state_fixed(each))
    return any(drive.state == "rested" for each in unfixed for drive in each.solid_drives)


def resting_like_others(profile: Profile) -> Profile:
    """For a drive that is compared with one that starts rested."""
    members = {id(each): resting_like_others(each) for each in profile.members}
    return replace(profile, rests_like_others=True, members=tuple(members[id(each)] for each in profile.members))


def as_measured(profile: Profile, writes_at_random: bool, measured_in: State | None) -> Profile:
    """The profile in the state that predicts a measurement: the user's, else `measured_in`, else the calibration's."""
    if measured_in and not profile.state_is_given:
        return in_state(profile, measured_in)
    if _is_state_fixed(profile) or profile.settings is None:
        return profile
    if writes_at_random and profile.settings.calibration.aged_by_writes:
        return in_state(profile, "steady")
    return replace(profile, members=tuple(as_measured(member, writes_at_random, None) for member in profile.members))


def may_have_gaps(profile: Profile) -> bool:
    """Whether some of its addresses may start with no data."""
    return profile.saved is not None or any(
        each.state == "fresh" or (isinstance(each, FlashProfile) and each.used < 1) for each in profile.solid_drives
    )
