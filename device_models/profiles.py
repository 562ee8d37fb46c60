"""Finding a drive's profile by name or path, and checking it."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from ssdtwin.common.errors import InputError, check_choice, option_error, suggest
from ssdtwin.common.native import call, ffi, lib, new_struct
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike
from ssdtwin.common.settings import (
    check_format,
    dotted,
    fields_of,
    is_xml,
    parse_toml,
    read_small_file,
    read_toml,
    validate,
    with_overrides,
)
from ssdtwin.device_models.alternatives import with_alternative
from ssdtwin.device_models.migration import replaced_profiles, with_layout
from ssdtwin.device_models.policies.plugin import Plugin, find_plugin
from ssdtwin.device_models.rigs import on_rig
from ssdtwin.device_models.saved_state import (
    CarriedProfile,
    SavedState,
    UnusableStateError,
    find_saved_state,
    is_saved_drive,
    misfit,
)
from ssdtwin.device_models.schemas.base import AnyProfile, DriveProfile, State
from ssdtwin.device_models.schemas.disk import DiskProfile
from ssdtwin.device_models.schemas.flash import FlashProfile, Geometry
from ssdtwin.device_models.schemas.in_place import InPlaceProfile
from ssdtwin.device_models.schemas.raid import MAX_DRIVES, RaidProfile
from ssdtwin.device_models.schemas.zoned import ZonedProfile

CATALOGUE = Path(__file__).parent / "catalogue"
# Names that a product's second profile once had.
OTHER_NAMES = {"samsung-980-pro-1tb-jobs": "samsung-980-pro-1tb", "optane-p4800x": "intel-optane-p4800x"}
PROFILE_FORMAT = 1
SCHEMAS: dict[str, type[AnyProfile]] = {
    "flash": FlashProfile,
    "disk": DiskProfile,
    "in-place": InPlaceProfile,
    "zoned": ZonedProfile,
    "raid0": RaidProfile,
}
# The drives that have a state.
SolidProfile = FlashProfile | InPlaceProfile | ZonedProfile


@dataclass(frozen=True)
class Profile:
    """A drive that is ready to be modelled. The `null` drive has no settings, path or capacity.

    `values` is what its file holds. A profile that a saved drive carried has that file as its `carrier`, and no path.
    One with other fits can `reload` itself under other overrides than those `given`, which is how they are loaded.
    """

    name: str
    path: Path | None = None
    settings: AnyProfile | None = None
    capacity_bytes: int | None = None
    members: tuple["Profile", ...] = ()
    policy: Plugin | None = None
    saved: SavedState | None = None
    notices: tuple[Notice, ...] = ()
    overrides: dict[str, str] = field(default_factory=dict)
    state_is_given: bool = False
    needs_long_run: bool = False
    # It is compared with a drive that starts rested, and so must not start steady by default.
    rests_like_others: bool = False
    # How many processes may each keep an aged drive for it to copy; see shared_ageing.py.
    ageing_workers: int = 0
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    carrier: Path | None = None
    # The key of the geometry by which its other fits are kept at its capacity, if they are to be.
    capacity_held_by: str | None = None
    given: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    reload: Callable[[Mapping[str, Any]], "Profile"] | None = field(default=None, compare=False, repr=False)

    def walk(self) -> Iterator["Profile"]:
        yield self
        for member in self.members:
            yield from member.walk()

    @property
    def drives(self) -> list[DriveProfile]:
        """The settings of this drive, or of each drive in this array."""
        return [part.settings for part in self.walk() if isinstance(part.settings, DriveProfile)]

    @property
    def solid_drives(self) -> list[SolidProfile]:
        return [drive for drive in self.drives if isinstance(drive, SolidProfile)]

    @property
    def zoned(self) -> ZonedProfile | None:
        """Its settings, if it is a zoned drive."""
        return self.settings if isinstance(self.settings, ZonedProfile) else None

    @property
    def state(self) -> str | None:
        """`saved` if it comes from a file, and None for a disk."""
        states = {drive.state or "filled" for drive in self.solid_drives}
        return "saved" if self.saved else ", ".join(sorted(states)) or None

    @property
    def earlier_runs(self) -> int:
        return self.saved.runs if self.saved else 0

    @property
    def files(self) -> list[Path]:
        """The profiles and policies that it was made from. The saved drive that it continues is not one of them."""
        continued = self.saved and self.saved.path
        paths = (path for part in self.walk() for path in (part.path, part.policy and part.policy.path, part.carrier))
        return [path for path in paths if path and path != continued]

    def continuing(self, saved: SavedState) -> "Profile":
        """The same drive, starting from a saved state. It refuses a state with another layout.

        A drive of the catalogue that has changed since it was saved goes on with the profile that it had.
        """
        saved.check_count(self.name, len(self.solid_drives))
        return _from_state(_as_saved(self, saved, iter(range(len(saved.drives))), in_array=False), saved)

    @property
    def policies(self) -> list[Plugin]:
        return [part.policy for part in self.walk() if part.policy]

    @property
    def has_python_policy(self) -> bool:
        return any(each.is_python for each in self.policies)

    def to_dict(self) -> dict[str, Any]:
        """Its `profile` holds every setting, in bytes and nanoseconds."""
        return {
            "name": self.name,
            "capacity_bytes": self.capacity_bytes,
            "profile": self.settings.model_dump() if self.settings else None,
        } | ({"members": [member.to_dict() for member in self.members]} if self.members else {})


def catalogue_names() -> list[str]:
    return sorted(path.stem for path in CATALOGUE.glob("*.toml"))


def product_of(name: str) -> str | None:
    """The name under which the catalogue lists a drive, if it does."""
    listed = catalogue_names()
    return next((each for each in (name, OTHER_NAMES.get(name)) if each in listed), None)


def _find(name: str, folder: Path, option: str) -> Path:
    if product := product_of(name):
        return CATALOGUE / f"{product}.toml"
    if (folder / name).exists() or name.endswith((".toml", ".xml")) or os.sep in name:
        return folder / name
    raise option_error(
        option, f"{name!r} is neither a file nor in the catalogue; {suggest(name, [*catalogue_names(), 'null'])}"
    )


def _refuse_unused_keys(settings: AnyProfile, in_file: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    """A key in the file is let through if --set turned its feature off, as a sweep over that feature does."""
    for unused in settings.unused():
        turned_off = any(key in changes for key in unused.depends_on.split(" or "))
        if unused.key in changes or (unused.key in in_file and not turned_off):
            raise option_error(
                unused.key, f"has no effect with this {unused.depends_on}; {unused.remedy}", code="no-effect"
            )


def _refuse_keys_of_other_kinds(name: str, kind: str, changes: Mapping[str, Any]) -> None:
    own = dict(fields_of(SCHEMAS[kind]))
    for key in (key for key in changes if key not in own):
        if kinds := [other for other, schema in SCHEMAS.items() if key in dict(fields_of(schema))]:
            if SCHEMAS[kind] is RaidProfile:
                raise option_error("--set", f"belongs to the array's members; write member.{key}", value=key)
            cause = f"unknown key for {name}, whose kind is {kind}; use a drive whose kind is {' or '.join(kinds)}"
            raise InputError(f"--set {key}: {cause}", code="bad-value", option=key)


def _capacity_bytes(settings: AnyProfile, members: tuple[Profile, ...], policy: Plugin | None = None) -> int:
    if isinstance(settings, DiskProfile):
        return int(settings.native_values()["capacity_bytes"])
    if isinstance(settings, DriveProfile):
        with policy.table() if policy else nullcontext(ffi.NULL) as table:
            flash_bytes = int(
                call(lib.flash_capacity_bytes, new_struct("flash_config", settings.native_values()), table)
            )
        return settings.zone_count * settings.zones.size_bytes if isinstance(settings, ZonedProfile) else flash_bytes
    assert isinstance(settings, RaidProfile)
    chunks = min(member.capacity_bytes or 0 for member in members) // settings.chunk_bytes
    if not chunks:
        raise option_error("chunk_size", "is larger than the smallest member; lower it")
    return chunks * settings.chunk_bytes * len(members)


def _resized_slc_bytes(settings: AnyProfile, values: Mapping[str, Any], changes: Mapping[str, Any]) -> int | None:
    """A calibrated SLC cache is a share of the flash, so it follows a change of the geometry."""
    record = settings.calibration
    if not isinstance(settings, FlashProfile) or not record.source or "slc_cache.size" in (*changes, *record.pinned):
        return None
    if not any(key.startswith("geometry.") for key in changes):
        return None
    before, after = (
        math.prod(dict(each).values()) for each in (validate(Geometry, values["geometry"], ""), settings.geometry)
    )
    return settings.slc_cache.size_bytes * after // before


def _load_member(
    name: str, array: RaidProfile, state: str | None, within: tuple[Path, ...], carried: CarriedProfile | None
) -> Profile:
    if carried and name not in carried.profiles:
        raise option_error("members", f"the saved drive has no profile for {name}; choose among those that it has")
    path = within[-1] if carried else _find(name, within[-1].parent, "members")
    if len(within) > 4 or (not carried and path.resolve() in map(Path.resolve, within)):
        raise option_error("members", f"{name} holds this array, or arrays are nested more than 4 deep")
    if carried:
        return _checked(name, carried.profiles[name], dotted(array.member), state, (*within, path), carried)
    member = _read(name, dotted(array.member), state, (*within, path))
    if isinstance(member.settings, FlashProfile) and member.settings.namespaces.shares:
        raise option_error("members", f"an array stripes over whole drives; give {name} no namespaces.shares")
    return member


def _load_members(
    settings: RaidProfile, state: str | None, within: tuple[Path, ...], carried: CarriedProfile | None
) -> tuple[Profile, ...]:
    loaded: dict[str, Profile] = {}
    drives = 0
    for name in settings.members:
        if name not in loaded:
            loaded[name] = _load_member(name, settings, state, within, carried)
            if loaded[name].zoned:
                raise option_error(
                    "members",
                    f"{name} is zoned, and an array cannot stripe zones; choose other drives",
                    code="zoned-drive",
                )
        drives += len(loaded[name].drives) * settings.copies
        if drives > MAX_DRIVES:
            raise option_error("members", f"the array has over {MAX_DRIVES} drives; use fewer")
    return tuple(loaded[name] for name in settings.members) * settings.copies


def _refuse_code_not_given(settings: FlashProfile, policy: Plugin | None) -> None:
    if settings.ftl.gc == "custom" and not (policy and "choose_victim" in policy.hooks):
        raise option_error("ftl.gc", "a profile runs no code; name the function with --set ftl.gc=FILE.py:NAME")
    if settings.ftl.policy and not (policy and policy.key == "ftl.policy"):
        raise option_error("ftl.policy", "a profile runs no code; name the policy with --set ftl.policy=FILE")


def _checked(
    name: str,
    values: Mapping[str, Any],
    overrides: Mapping[str, Any],
    state: str | None,
    paths: tuple[Path, ...],
    carried: CarriedProfile | None = None,
) -> Profile:
    """`paths` has the files of the arrays that hold the drive, and then its own. That may be a saved drive's."""
    check_format(values, PROFILE_FORMAT, name)
    changes = dict(overrides)
    kind = check_choice(f"{name}: kind", changes.get("kind", values.get("kind", "flash")), SCHEMAS)
    schema = SCHEMAS[kind]
    policy = find_plugin(changes)
    if policy:
        changes[policy.key] = "custom"
    if state and "state" in schema.model_fields:
        changes["state"] = state
    _refuse_keys_of_other_kinds(name, kind, changes)
    settings = validate(schema, values, name, changes)
    if settings.calibration.alternative:
        values = with_alternative(values, settings.calibration)
        settings = validate(schema, values, name, changes)
    own_values = values
    if size_bytes := _resized_slc_bytes(settings, values, changes):
        values = with_overrides(values, {"slc_cache.size": size_bytes})
        settings = validate(schema, values, name, changes)
    try:
        if isinstance(settings, FlashProfile):
            _refuse_code_not_given(settings, policy)
        if isinstance(settings, DriveProfile) and settings.rig:
            settings = on_rig(settings, settings.rig, changes)
        settings.check()
        # A carried profile keeps the keys of any feature that its --set turned off.
        _refuse_unused_keys(settings, {} if carried else dotted(values), changes)
        members = _load_members(settings, state, paths, carried) if isinstance(settings, RaidProfile) else ()
        path = paths[-1] if paths and not carried else None
        return Profile(
            name,
            path,
            settings,
            _capacity_bytes(settings, members, policy),
            members,
            policy and policy.with_values(settings.policy if isinstance(settings, FlashProfile) else {}),
            notices=tuple(dict.fromkeys(notice for member in members for notice in member.notices)),
            overrides={key: _as_text(value) for key, value in overrides.items()},
            values=values,
            carrier=paths[-1] if carried else None,
            given={**overrides, policy.key: policy.given} if policy else overrides,
            reload=partial(_checked, name, own_values, state=state, paths=paths, carried=carried)
            if settings.calibration.alternatives
            else None,
        )
    except InputError as error:
        raise error.at(f"{name} with --set" if overrides else name) from error.__cause__


def _read(name: str, overrides: Mapping[str, Any], state: str | None, paths: tuple[Path, ...]) -> Profile:
    """The last of `paths` is a TOML profile or an MQSim configuration."""
    path = paths[-1]
    text = read_small_file(path, "a profile")
    if not is_xml(text) and path.suffix.lower() != ".xml":
        return _checked(name, parse_toml(text, path), overrides, state, paths)
    from ssdtwin.device_models.mqsim.configuration import translate

    translation = translate(text, path)
    notices = tuple(each for each in translation.notices(name) if each.option not in overrides)
    return replace(_checked(name, translation.values, overrides, state, paths), notices=notices)


def with_settings(profile: Profile, settings: DriveProfile) -> Profile:
    """A single drive with other settings, which must still fit any saved drive that it continues."""
    changed = replace(profile, settings=settings, capacity_bytes=_capacity_bytes(settings, (), profile.policy))
    return _from_state(changed, profile.saved) if profile.saved else changed


def unnumbered(name: str) -> str:
    """Members of one name that differ are carried as NAME, NAME#2 and so on."""
    return re.sub(r"#\d+$", "", name)


def _carried_by(saved: SavedState) -> CarriedProfile | None:
    """For format 1 it is made from the catalogue as it was, which is possible only for a drive named there."""
    name, product = saved.device, product_of(saved.device)
    if saved.carried or len(saved.drives) != 1 or not product:
        return saved.carried
    values = replaced_profiles().get(name) or read_toml(CATALOGUE / f"{product}.toml")
    if values["kind"] not in ("flash", "in-place"):
        return None
    return CarriedProfile(name, {name: with_layout(values, saved.drives[0]["layout"])}, (name,))


def _load_carried(
    saved: SavedState, carried: CarriedProfile, name: str, changes: Mapping[str, Any], state: str | None = None
) -> Profile:
    try:
        return _checked(name, carried.profiles[name], changes, state, (saved.path,), carried)
    except InputError as error:
        raise error.at(f"the profile in {saved.path}") from error.__cause__


def _former_self(
    name: str, changes: Mapping[str, Any], saved: SavedState, place: int, *, in_array: bool
) -> Profile | None:
    """What stands in for a drive of the catalogue that does not fit the saved drive at `place`, if anything may."""
    product = product_of(name)
    today = load_profile(product).solid_drives if product else []
    # If it fits as the catalogue has it, the changes are at fault.
    if len(today) != 1 or not (key := misfit(saved.drives[place], today[0].native_values())):
        return None
    if carried := _carried_by(saved):
        former = carried.drives[place]
    elif in_array and name in replaced_profiles():
        # Format 1 does not name an array's members, so only a profile that fits as it is can be the right one.
        carried, former = CarriedProfile(name, replaced_profiles(), ()), name
    else:
        return None
    if product_of(unnumbered(former)) != product:
        return None
    text = f"{name} now has another {key} than {saved.path} was saved with, so the drive keeps the profile that it had"
    notice = Notice("saved-profile", text, "--state", name)
    return replace(_load_carried(saved, carried, former, changes), name=name, notices=(notice,))


def _as_saved(profile: Profile, saved: SavedState, places: Iterator[int], *, in_array: bool) -> Profile:
    """The drive or the array, with each drive of the catalogue that no longer fits replaced by its former self."""
    settings = profile.settings
    if isinstance(settings, RaidProfile):
        members = tuple(_as_saved(member, saved, places, in_array=True) for member in profile.members)
        notices = dict.fromkeys(notice for part in (profile, *members) for notice in part.notices)
        return replace(with_members(profile, members), notices=(*notices,))
    if not isinstance(settings, SolidProfile):
        return profile
    place = next(places)
    if profile.carrier or not misfit(saved.drives[place], settings.native_values()):
        return profile
    former = _former_self(profile.name, profile.given, saved, place, in_array=in_array)
    if not former:
        return profile
    if former.policy and profile.policy:
        former = replace(former, policy=replace(former.policy, path=profile.policy.path))
    kept = ("overrides", "state_is_given", "needs_long_run", "capacity_held_by")
    return replace(former, **{name: getattr(profile, name) for name in kept})


def _from_state(profile: Profile, saved: SavedState) -> Profile:
    saved.check_fits(profile.name, [drive.native_values() for drive in profile.solid_drives])
    return replace(profile, saved=saved)


def _load_file(name: str, path: Path, changes: Mapping[str, Any], state: str | None) -> Profile:
    if not is_saved_drive(path):
        return _read(name, changes, state, (path,))
    saved = find_saved_state(path)
    if not (carried := _carried_by(saved)):
        cause = f"is in format 1, which does not hold the profile {saved.device}"
        raise UnusableStateError(path, cause, "give that as --device, and this file as --state")
    text = f"{path} is in format 1, which kept only the --set of keys that decide where data lies; give any other again"
    notices = () if saved.carried else (Notice("saved-profile", text, "--device"),)
    return replace(_load_carried(saved, carried, carried.device, changes, state), notices=notices)


def _load_continuing(name: str, path: Path, changes: Mapping[str, Any], saved: SavedState) -> Profile:
    try:
        profile = _load_file(name, path, changes, None)
    except InputError:
        # The changes may suit only the profile that the drive was saved with.
        if len(saved.drives) != 1 or not (former := _former_self(name, changes, saved, 0, in_array=False)):
            raise
        return _from_state(former, saved)
    return profile.continuing(saved)


def _names_a_file(state: PathLike) -> bool:
    if not isinstance(state, str):
        return True
    return state not in get_args(State) and ("." in state or os.sep in state or Path(state).is_file())


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else getattr(value, "__name__", str(value))


def load_profile(
    device: PathLike,
    overrides: Mapping[str, Any] | None = None,
    state: PathLike | None = None,
    *,
    option: str = "--device",
) -> Profile:
    """Load a catalogue name, a TOML file, an MQSim configuration, a saved drive or `null`.

    `overrides` maps dotted keys to values, as `--set` does. `state` is a state's name or a saved drive's file.
    Without one, a saved drive continues from its own. An unknown name is reported as a mistake in `option`.
    """
    name = os.fspath(device)
    if name == "null":
        if overrides or state:
            raise InputError(
                "--device null has no settings and no contents; leave out --set and --state", option="--device"
            )
        return Profile(name)
    changes = {key: value for key, value in dotted(overrides or {}).items() if not isinstance(value, dict)}
    path = _find(name, Path(), option)
    if state is None and is_saved_drive(path):
        state = path
    saved = find_saved_state(Path(state)) if state is not None and _names_a_file(state) else None
    if saved and "state" in changes:
        raise InputError("--set state: the drive continues from the saved one; leave it out", option="--set")
    state_name = None if state is None or saved else check_choice("--state", str(state), get_args(State))
    if state_name and changes.get("state", state_name) != state_name:
        raise InputError(f"--set state={changes['state']} and --state {state_name} disagree; give one", option="--set")
    profile = _load_continuing(name, path, changes, saved) if saved else _load_file(name, path, changes, state_name)
    ignored = Notice("no-effect", "a hard disk behaves the same in every state, so --state changed nothing", "--state")
    is_given = state is not None or any(key.rpartition(".")[2] == "state" for key in changes)
    notices = [ignored] if state_name and not profile.solid_drives else []
    rig = getattr(profile.settings, "rig", None)
    if key := next((key for key in changes if key.startswith("rigs.") and not key.startswith(f"rigs.{rig}.")), None):
        text = f"{key} counts only on that rig; choose it with --set rig={key.split('.')[1]}"
        notices.append(Notice("no-effect", text, "--set"))
    return replace(profile, state_is_given=is_given, notices=(*profile.notices, *notices))


def profile_of(name: str, values: Mapping[str, Any]) -> Profile:
    """A single drive from the values that its file would hold."""
    return _checked(name, values, {}, None, ())


def with_members(array: Profile, members: tuple[Profile, ...]) -> Profile:
    assert array.settings
    return replace(array, members=members, capacity_bytes=_capacity_bytes(array.settings, members))


def devices() -> list[Profile]:
    """The drives in the catalogue."""
    return [load_profile(name) for name in catalogue_names()]
