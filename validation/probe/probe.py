"""The probe: a drive's chunk size and number of domains, from timing alone.

After Chen, Lee and Zhang, "Essential Roles of Exploiting Internal Parallelism of Flash Memory based Solid State
Drives in High-Speed Data Processing".
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError, check_integer, option_error
from ssdtwin.common.native import Job, Progress
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import KIB, NS_PER_S, Quantity, parse_option, parse_time_ns
from ssdtwin.device_models.profiles import Profile
from ssdtwin.simulator.seam.backends import BackendOptions, open_backend
from ssdtwin.simulator.targets import Device, PhysicalDrive, resolve_target
from ssdtwin.validation.probe.evidence import Evidence, OffsetTime, StrideTime
from ssdtwin.validation.probe.search import search
from ssdtwin.validation.probe.sources import LEAST_SPAN_BYTES, open_source, too_small
from ssdtwin.validation.probe.timer import open_timer

if TYPE_CHECKING:
    import pandas as pd

_FREE_HOST = Path(__file__).parent / "free_host.toml"
_USUAL_LIMIT_NS = 120 * NS_PER_S
_NO_LIMIT_NS = 2**63 - 1


@dataclass(frozen=True)
class ProbeResult(Displayed):
    """With no pattern, `chunk_size_bytes` and `domains` are None, and `reason` says why."""

    device: str
    state: str | None
    overrides: dict[str, str]
    seed: int
    io_engine: str | None
    chunk_size_bytes: int | None
    domains: int | None
    reason: str | None
    span_bytes: int
    pairs: int
    evidence: Evidence
    notices: tuple[str, ...]

    @property
    def parascan_options(self) -> str | None:
        """What to add to `query --scan parascan`."""
        if self.chunk_size_bytes is None:
            return None
        size = self.chunk_size_bytes if self.chunk_size_bytes % KIB else f"{self.chunk_size_bytes // KIB}KiB"
        return f"--chunk-size {size} --domains {self.domains}"

    @property
    def offsets(self) -> "pd.DataFrame":
        """The mean time of the reads on either side of each offset, and of reading twice from it."""
        import pandas as pd

        return pd.DataFrame(self.evidence.offsets, columns=list(OffsetTime._fields))

    @property
    def strides(self) -> "pd.DataFrame":
        """The mean time of two reads that are a random multiple of each stride apart."""
        import pandas as pd

        return pd.DataFrame(self.evidence.strides, columns=list(StrideTime._fields))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        values = asdict(self)
        levels = {key: value for key, value in values.pop("evidence").items() if not isinstance(value, list)}
        return values | levels | {"parascan_options": self.parascan_options, "notices": list(self.notices)}


def _limit_ns(target: Profile | PhysicalDrive, time_limit: Quantity | None) -> int:
    if time_limit is None:
        return _NO_LIMIT_NS if isinstance(target, Profile) else _USUAL_LIMIT_NS
    if isinstance(target, Profile):
        raise InputError("--time-limit belongs to a physical drive, not a model; leave it out", option="--time-limit")
    limit_ns = parse_option("--time-limit", partial(parse_time_ns, bare_is_seconds=True), time_limit)
    if not limit_ns:
        raise option_error("--time-limit", f"{time_limit!r} leaves no time to read; give a time like 60s")
    return min(limit_ns, _NO_LIMIT_NS)


def probe(
    device: Device,
    *,
    overrides: Mapping[str, Any] | None = None,
    state: PathLike | None = None,
    seed: int = 0,
    io_engine: str | None = None,
    time_limit: Quantity | None = None,
    progress: Progress | None = None,
) -> ProbeResult:
    """Find the chunk size and the number of domains of a model, or of `physical:PATH`, which is only read."""
    target = resolve_target(device, overrides, state)
    seed = check_integer("--seed", seed, 0, 2**64 - 1)
    limit_ns = _limit_ns(target, time_limit)
    model = target if isinstance(target, Profile) else None
    options = BackendOptions(seed=seed if model else 0, host=_FREE_HOST if model else None, io_engine=io_engine)
    job = Job(progress)

    def work() -> ProbeResult:
        with open_source(target) as source, open_backend(target, job, options) as backend:
            with open_timer(backend.seam, source, limit_ns, job, seed) as timer:
                if timer.span_bytes < LEAST_SPAN_BYTES:
                    raise too_small(target.name, timer.span_bytes, is_physical=True)
                finding = search(timer)
            facts = backend.finish()
        return ProbeResult(
            device=target.name,
            state=model.state if model else None,
            overrides=model.overrides if model else {},
            seed=seed,
            io_engine=facts.io_engine,
            chunk_size_bytes=finding.chunk_bytes,
            domains=finding.domains,
            reason=finding.reason,
            span_bytes=timer.span_bytes,
            pairs=timer.pairs,
            evidence=finding.evidence,
            notices=(*(model.notices if model else ()), *facts.notices, *finding.notices),
        )

    return job.run(work)
