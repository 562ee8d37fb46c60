"""Putting each trace of a replay into a namespace, where it is placed and packed as on a drive of that size."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import Job
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_count
from ssdtwin.device_models.namespaces import Namespace, chosen_namespaces, too_few_namespaces
from ssdtwin.device_models.profiles import Profile
from ssdtwin.traces.reader import TraceInfo
from ssdtwin.workloads.replay.options import ReplayOptions
from ssdtwin.workloads.replay.pacing import AddressMap, OpenPass
from ssdtwin.workloads.replay.packing import DriveSpace, fit_addresses
from ssdtwin.workloads.replay.placement import Placement, place


def namespaces_for(profile: Profile, options: ReplayOptions, traces: int) -> list[Namespace]:
    """One for each trace, or none if the drive is not divided."""
    found = chosen_namespaces(profile, options.namespace)
    if options.namespace not in ((), []) and len(found) != traces:
        raise option_error("--namespace", f"names {len(found)} for {format_count(traces, 'trace')}; give one for each")
    if 0 < len(found) < traces:
        raise too_few_namespaces(profile, traces, "trace", ", or give --namespace for each trace to let some share one")
    return found[:traces]


@dataclass(frozen=True)
class NamespacePlacement(Placement):
    """`bases` count from the start of each trace's namespace, and `crowded` have more than one device."""

    crowded: tuple[int, ...]

    def notices(self) -> Iterator[Notice]:
        how = "share the same addresses" if self.overlaps else "were laid side by side"
        for number in self.crowded:
            yield Notice("tenants-placed", f"the traces or devices in namespace {number} {how}", "--overlap")
        if self.overlaps and not self.crowded:
            yield Notice("no-effect", "--overlap changed nothing, since no namespace has two devices", "--overlap")


def _space_of(namespace: Namespace, profile: Profile) -> DriveSpace:
    whole = DriveSpace.of(profile)
    return whole._replace(
        capacity_bytes=namespace.size_bytes,
        remedy="raise its share in namespaces.shares",
        stripe_bytes=math.lcm((whole.stripe_bytes * namespace.die_share).numerator, whole.page_bytes),
    )


def fit_into_namespaces(
    infos: Sequence[TraceInfo],
    opener_of: Callable[[int, dict[int, int]], OpenPass],
    profile: Profile,
    options: ReplayOptions,
    job: Job,
) -> tuple[list[OpenPass], Placement, list[AddressMap]]:
    """`opener_of` takes a trace's number and its devices' bases."""
    homes = namespaces_for(profile, options, len(infos))
    bases: list[dict[int, int]] = [{}] * len(infos)
    addresses, crowded = [AddressMap()] * len(infos), []
    for namespace in dict.fromkeys(homes):
        tenants = [at for at, each in enumerate(homes) if each == namespace]
        placement = place([infos[at] for at in tenants], options.overlap)
        crowded += [namespace.number] * (sum(map(len, placement.bases)) > 1)
        try:
            fitted = fit_addresses(
                list(map(opener_of, tenants, placement.bases)),
                placement.span_bytes,
                _space_of(namespace, profile),
                options.past_capacity,
                job,
                has_discards=any(infos[at].discards for at in tenants),
                reads_only=False,
            )
        except InputError as error:
            raise error.at(f"namespace {namespace.number}") from None
        fitted = replace(fitted, namespace_start_bytes=namespace.start_bytes, namespace_bytes=namespace.size_bytes)
        for at, own in zip(tenants, placement.bases, strict=True):
            bases[at], addresses[at] = own, fitted
    whole = NamespacePlacement(tuple(bases), profile.capacity_bytes or 0, options.overlap, tuple(crowded))
    return list(map(opener_of, range(len(infos)), bases)), whole, addresses
