"""A running drive model, opened from its profile.

The C models stack: each single drive (a `Member`) may sit under RAID-0 arrays, and the whole may sit behind the host's
CPU. `open_drive` builds that stack, from a named state or a saved file, and frees it afterwards.

The C counters only grow. To leave a warm-up out of a result, a `Drive` remembers what the warm-up added, and subtracts
that from each reading.

The state `settled` needs the load's writes before the load has run. So the load first makes a trial run on a second
copy of the drive, which logs them, and the real drive is then aged from that log.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ssdtwin.common.errors import InputError, check_integer, option_error
from ssdtwin.common.memory import available_bytes
from ssdtwin.common.native import Job, call, enum_name, ffi, lib, new_struct, owned
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import format_size
from ssdtwin.device_models.accounts import Accounts, accounts_of
from ssdtwin.device_models.carrying import carried
from ssdtwin.device_models.long_run import Continuation, LongRunCost, long_run_cost, settle
from ssdtwin.device_models.policies.plugin import Plugin
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.saved_state import reading_tables, writing_tables
from ssdtwin.device_models.schemas.base import AGED_STATES, DriveProfile, HostCpu
from ssdtwin.device_models.schemas.disk import DiskProfile
from ssdtwin.device_models.schemas.flash import FlashProfile
from ssdtwin.device_models.schemas.raid import RaidProfile
from ssdtwin.device_models.schemas.zoned import ZonedProfile
from ssdtwin.device_models.starting_states import in_state

_SEEDS = 2**64
_MOST_UNITS_IN_PYTHON = 2**22
_TIMES = ("busy_ns", "gc_ns")
# 2^64 over the golden ratio: odd and large, so that no two members of arrays with nearby seeds get the same seed.
_MEMBER_SEED_STEP = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Resource:
    """A part of a drive, and how long it was in use.

    A die's index counts within its channel, and `gc_ns` is the part of its time that went on garbage collection.
    `member` numbers the drives of an array.
    """

    kind: str
    channel: int
    index: int
    busy_ns: int
    gc_ns: int = 0
    member: int = 0

    @property
    def place(self) -> tuple[int, str, int, int]:
        return self.member, self.kind, self.channel, self.index


def _fields(pointer: Any) -> dict[str, int]:
    return {name: getattr(pointer, name) for name, _ in ffi.typeof(pointer).item.fields}


def _resources(pointer: Any, now_ns: int, member: int) -> list[Resource]:
    usage = ffi.new("resource_usage[]", lib.device_read_usage(pointer, now_ns, ffi.NULL))
    lib.device_read_usage(pointer, now_ns, usage)
    kinds = {kind: enum_name("resource_kind", kind) for kind in {item.kind for item in usage}}
    return [Resource(kinds[item.kind], item.channel, item.index, item.busy_ns, item.gc_ns, member) for item in usage]


@dataclass(frozen=True)
class Member:
    """One drive with a controller: the whole of a plain drive, or one of `stripe_width` that share the addresses."""

    settings: DriveProfile
    values: dict[str, Any]
    pointer: Any
    stripe_width: int
    policy: Plugin | None = None
    uncounted: Counter[Any] = field(default_factory=Counter)

    def resources(self, now_ns: int, number: int) -> list[Resource]:
        found = _resources(self.pointer, now_ns, number)
        if not isinstance(self.settings, FlashProfile | ZonedProfile) or self.settings.flash.interleave:
            return found
        # Its dies take turns, so a package is busy for the sum of their times.
        packages: Counter[tuple[int, int]] = Counter()
        for die in (item for item in found if item.kind == "die"):
            packages[die.channel, die.index % self.settings.geometry.packages] += die.busy_ns
        return found + [Resource("package", *place, busy_ns, 0, number) for place, busy_ns in packages.items()]

    def counters(self) -> dict[str, int]:
        counters = ffi.new("device_counters *")
        lib.device_read_counters(self.pointer, counters)
        return {name: count - self.uncounted[name] for name, count in _fields(counters).items()}

    def accounts(self) -> Accounts:
        if not isinstance(self.settings, FlashProfile):
            return Counter()
        native = ffi.new("write_accounts *")
        lib.flash_read_accounts(self.pointer, native)
        return Counter({key: count - self.uncounted[key] for key, count in accounts_of(native, self.settings).items()})

    def policy_counters(self) -> dict[str, int]:
        names = self.policy.counters if self.policy else ()
        return {
            name: lib.flash_policy_counters(self.pointer)[at] - self.uncounted["policy", name]
            for at, name in enumerate(names)
        }

    def all_counts(self) -> dict[Any, int]:
        """Under the keys of `uncounted`."""
        of_policy = {("policy", name): count for name, count in self.policy_counters().items()}
        return dict[Any, int](self.counters()) | of_policy | dict(self.accounts())

    def long_run_cost(self, load: Continuation, job: Job) -> LongRunCost | None:
        assert isinstance(self.settings, FlashProfile)
        return long_run_cost(self.pointer, self.settings, load, self.stripe_width, job)

    def wear(self) -> dict[str, int]:
        """For flash only."""
        wear = ffi.new("wear_summary *")
        lib.flash_read_wear(self.pointer, wear)
        return _fields(wear)


@dataclass(frozen=True)
class Drive:
    """`pointer` is the C device that takes requests: the host's CPU if `has_host_cpu`, else the drive or the array."""

    profile: Profile
    seed: int
    pointer: Any
    members: tuple[Member, ...]
    job: Job
    has_host_cpu: bool
    _uncounted_ns: Counter[tuple[object, str]] = field(default_factory=Counter)

    @property
    def load_seed(self) -> int:
        """A run that continues a saved drive must not repeat the addresses that were written to it."""
        return (self.seed + self.profile.earlier_runs * _MEMBER_SEED_STEP) % _SEEDS

    @property
    def flash_members(self) -> list[Member]:
        """The members that are erased and wear out: neither disks nor drives that write in place."""
        return [member for member in self.members if isinstance(member.settings, FlashProfile | ZonedProfile)]

    def resources(self, elapsed_ns: int) -> list[Resource]:
        now_ns = max(elapsed_ns, lib.device_now_ns(self.pointer))
        host = _resources(self.pointer, now_ns, 0) if self.has_host_cpu else []
        found = host + [item for at, part in enumerate(self.members) for item in part.resources(now_ns, at)]
        if not self._uncounted_ns:
            return found
        return [
            replace(item, **{key: getattr(item, key) - self._uncounted_ns[item.place, key] for key in _TIMES})
            for item in found
        ]

    def _busy_ns(self) -> dict[tuple[object, str], int]:
        """By place, because a core of the host is listed only once it has worked."""
        return {(item.place, key): getattr(item, key) for item in self.resources(0) for key in _TIMES}

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """What the drive does meanwhile stays out of its counters and its resources' times."""
        counters, busy_ns = [member.all_counts() for member in self.members], self._busy_ns()
        yield
        for member, before in zip(self.members, counters, strict=True):
            member.uncounted.update({name: count - before[name] for name, count in member.all_counts().items()})
        self._uncounted_ns.update(self._busy_ns())
        self._uncounted_ns.subtract(busy_ns)

    def count_from_now(self) -> None:
        """All that the drive has done so far stays out of its counters and its resources' times."""
        for member in self.members:
            member.uncounted.update(member.all_counts())
            if not isinstance(member.settings, DiskProfile):
                lib.flash_restart_activity(member.pointer, lib.device_now_ns(self.pointer))
                lib.flash_restart_log(member.pointer)
        self._uncounted_ns.update(self._busy_ns())

    def check_memory(self, written_bytes: float) -> None:
        """Refuses a load that writes so many different bytes, if the drive's tables could not hold them."""
        for member in (each for each in self.members if isinstance(each.settings, FlashProfile)):
            call(lib.flash_check_memory, member.pointer, int(written_bytes / member.stripe_width))

    def long_run_costs(self, load: Continuation) -> list[tuple[Member, LongRunCost]]:
        """For each flash drive that has logged some writes."""
        self.job.begin("Estimating the long run")
        costs = [(each, each.long_run_cost(load, self.job)) for each in self.flash_members]
        return [(member, cost) for member, cost in costs if cost]

    def save(self, path: PathLike | None, job: Job) -> None:
        """Let the caches empty, and write the tables to `path` if there is one. Read the results first."""
        if path is None:
            return
        job.begin("Saving the drive")
        solid = [member for member in self.members if not isinstance(member.settings, DiskProfile)]
        values = [member.values for member in solid]
        with writing_tables(path, carried(self.profile), self.profile.earlier_runs + 1, values) as write:
            for member in solid:
                call(lib.zoned_save if self.profile.zoned else lib.flash_save, member.pointer, write.pointer)


def host_cpu_of(profile: Profile, ioengine: str | None = None) -> HostCpu | None:
    """An array's own cost, or else the highest of its members', since one host sends each request."""
    hosts = [part.settings.host for part in profile.walk() if part.settings]
    hosts = [
        host.model_copy(update=dict(host.engines[ioengine])) if ioengine in host.engines else host for host in hosts
    ]
    if hosts and hosts[0].costs_time:
        return hosts[0]
    return max((host for host in hosts if host.costs_time), key=lambda host: host.path_ns, default=None)


@contextmanager
def behind_host(drive: Drive, ioengine: str | None = None) -> Iterator[Drive]:
    """The same drive, with the host's cost for each request in front of it."""
    cost = host_cpu_of(drive.profile, ioengine)
    if not cost:
        yield drive
        return
    opened = call(lib.host_cpu_open, drive.pointer, new_struct("host_path", dict(cost)))
    with owned(opened, lib.device_close) as pointer:
        yield replace(drive, pointer=pointer, has_host_cpu=True)


def has_long_run(profile: Profile) -> bool:
    """Whether to estimate long-run write amplification: for an aged drive or a lifetime, one run would mislead."""
    flash = [each for each in profile.drives if isinstance(each, FlashProfile)]
    is_aged = profile.saved is not None or any(each.state in AGED_STATES for each in flash)
    return is_aged or profile.needs_long_run or all(each.flash.endurance for each in flash)


def _refuse_slow_policy(profile: Profile, policy: Plugin, is_aged: bool, has_log: bool) -> None:
    """Ageing, or a long run at full size, would call Python several times for each of the drive's units."""
    from ssdtwin.device_models.policies.python_table import FREQUENT_HOOKS

    assert isinstance(profile.settings, FlashProfile)
    most_bytes = _MOST_UNITS_IN_PYTHON * (profile.settings.ftl.unit_bytes or profile.settings.geometry.page_bytes)
    if not policy.is_python or policy.hooks.isdisjoint(FREQUENT_HOOKS) or (profile.capacity_bytes or 0) <= most_bytes:
        return
    if is_aged or (has_log and policy.needs_full_size):
        work, other = ("ageing", "use --state filled") if is_aged else ("the long run of", 'promise "to-scale"')
        raise option_error(
            "ftl.policy",
            f"{work} a drive of over {format_size(most_bytes)} would take too long in Python; lower geometry.pages or "
            f"geometry.blocks, {other}, or write the policy in C",
        )


def _open_solid(values: dict[str, Any], start: Any) -> Any:
    config = new_struct("flash_config", values)
    if "zones" in values:
        return call(lib.zoned_open, config, new_struct("zoned_config", values["zones"]), start)
    return call(lib.flash_open, config, start)


def _aged_original(profile: Profile, values: dict[str, Any], start: Any) -> Any:
    from ssdtwin.device_models.shared_ageing import ORIGINAL, ageing_key

    def open_original(most_table_bytes: int) -> Any:
        own = {"seed": start.seed, "job": start.job, "plugin": start.plugin, "most_table_bytes": most_table_bytes}
        return _open_solid(values, ffi.new("flash_start *", own))

    key = ageing_key(profile, start.seed)
    return ORIGINAL.aged_for(key, profile.ageing_workers, open_original) if key else ffi.NULL


class _Builder:
    """Opens the C devices of a profile, from the members up. `stack` closes them."""

    def __init__(self, stack: ExitStack, profile: Profile, seed: int, job: Job, logging: int) -> None:
        self._members: list[Member] = []
        self._stack, self._seed, self._job, self._logging = stack, seed, job, logging
        self._profile, self._saved = profile, profile.saved
        self._saved_drives = iter(profile.saved.drives if profile.saved else ())
        self._read = stack.enter_context(reading_tables(profile.saved)) if profile.saved else None

    def _keep(self, pointer: Any) -> Any:
        return self._stack.enter_context(owned(pointer, lib.device_close))

    def build(self) -> Drive:
        pointer = self._open(self._profile, 1)
        return Drive(self._profile, self._seed, pointer, tuple(self._members), self._job, has_host_cpu=False)

    def _open(self, profile: Profile, stripe_width: int) -> Any:
        settings = profile.settings
        if isinstance(settings, RaidProfile):
            members = [self._open(member, stripe_width * len(profile.members)) for member in profile.members]
            return self._keep(call(lib.raid_open, members, len(members), settings.chunk_bytes))
        if not isinstance(settings, DriveProfile):
            return self._keep(call(lib.null_device_open))
        values = settings.native_values()
        seed = (self._seed + len(self._members) * _MEMBER_SEED_STEP) % _SEEDS
        if isinstance(settings, DiskProfile):
            pointer = self._keep(call(lib.disk_open, new_struct("disk_config", values), seed))
        else:
            pointer = self._keep(self._open_flash(profile, values, seed))
        self._members.append(Member(settings, values, pointer, stripe_width, profile.policy))
        return pointer

    def _open_flash(self, profile: Profile, values: dict[str, Any], seed: int) -> Any:
        logging = self._logging if isinstance(profile.settings, FlashProfile) else lib.LOG_NOTHING
        start = ffi.new("flash_start *", {"seed": seed, "job": self._job.control, "logging": logging})
        start.most_table_bytes = available_bytes()
        if profile.policy:
            is_aged = values["state"] in AGED_STATES and not self._saved
            _refuse_slow_policy(profile, profile.policy, is_aged, logging != lib.LOG_NOTHING)
            start.plugin = self._stack.enter_context(profile.policy.native())
        if not self._saved or not self._read:
            self._job.begin("Ageing the drive" if values["state"] in AGED_STATES else "Preparing the drive")
            if profile.ageing_workers and values["state"] in AGED_STATES:
                start.aged_original = _aged_original(profile, values, start)
            return _open_solid(values, start)
        self._job.begin("Restoring the drive")
        values["state"] = next(self._saved_drives)["state"]
        try:
            with self._read.failures_raised() as start.read_state:
                return _open_solid(values, start)
        except InputError as error:
            raise error.at(str(self._saved.path)) from None


Trial = Callable[[Drive], Continuation]
"""A trial run: runs the load on a drive without writing any outputs, and returns how the load would continue."""


def is_to_settle(profile: Profile) -> bool:
    return not profile.saved and any(
        isinstance(each, FlashProfile) and each.state == "settled" for each in profile.drives
    )


def _settle(drive: Drive, trial: Trial) -> None:
    with ExitStack() as stack:
        copy = _Builder(stack, in_state(drive.profile, "rested"), drive.seed, drive.job, lib.LOG_EVERYTHING).build()
        load = trial(stack.enter_context(behind_host(copy)) if drive.has_host_cpu else copy)
        drive.job.begin("Settling the drive")
        for member, copied in zip(drive.members, copy.members, strict=True):
            if isinstance(member.settings, FlashProfile) and member.settings.state == "settled":
                settle(member.pointer, copied.pointer, load, member.stripe_width, drive.job)


@contextmanager
def open_drive(
    profile: Profile, seed: int, job: Job, *, with_host_cpu: bool = True, trial: Trial | None = None
) -> Iterator[Drive]:
    """`trial` is called if the drive is to be settled."""
    seed = check_integer("--seed", seed, 0, _SEEDS - 1)
    if is_to_settle(profile) and not trial:
        raise option_error(
            "--state",
            "ages the drive by the load's own writes, which this command does not know in advance; "
            "use rested or steady, or a drive from `replay --state settled --save-state`",
            value="settled",
        )
    with ExitStack() as stack:
        logging = lib.LOG_SAMPLE if has_long_run(profile) else lib.LOG_NOTHING
        drive = _Builder(stack, profile, seed, job, logging).build()
        drive = stack.enter_context(behind_host(drive)) if with_host_cpu else drive
        if trial and is_to_settle(profile):
            _settle(drive, trial)
        yield drive
