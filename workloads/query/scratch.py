"""A drive that takes no time, for what is done before a query's clock starts: samples and rehearsals."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from ssdtwin.common.native import Job
from ssdtwin.device_models.profiles import Profile
from ssdtwin.engine.execution.executor import Controls, Order, divide_memory, execute, without_a_limit
from ssdtwin.engine.execution.memory import Division
from ssdtwin.engine.execution.native_plan import Locator, NativePlan
from ssdtwin.engine.execution.rows import spooled_columns
from ssdtwin.engine.planner.nodes import Node
from ssdtwin.engine.sql.expressions import Expression
from ssdtwin.simulator.seam.backends import BackendOptions, open_backend

# One small request at a time, so that a sample takes little memory.
_SAMPLING = Controls(iodepth=1, io_unit_bytes=None)


class Scratch:
    """Opens the drive only if it is used. `has_index_drive` says whether plans may name a second one."""

    def __init__(self, locate: Locator, has_index_drive: bool, stack: ExitStack) -> None:
        self.locate, self._has_index_drive, self._stack = locate, has_index_drive, stack

    @cached_property
    def seam(self) -> Any:
        null = Profile("null")
        options = BackendOptions(second_drive=null if self._has_index_drive else None)
        return self._stack.enter_context(open_backend(null, Job(), options)).seam

    def divide_memory(self, plan: NativePlan, controls: Controls) -> Division:
        limit = controls.limit
        return divide_memory(plan, controls, limit, self.seam) if limit else without_a_limit(plan, controls)

    def sample(self, root: Node) -> dict[Expression, bytes]:
        plan = NativePlan(root, self.locate)
        with os.fdopen(os.memfd_create("sample"), "rb") as spool:
            execute([Order(plan, self.divide_memory(plan, _SAMPLING), spool.fileno())], self.seam, _SAMPLING, Job())
            return next(spooled_columns(spool, root))


@contextmanager
def open_scratch(locate: Locator, has_index_drive: bool = False) -> Iterator[Scratch]:
    with ExitStack() as stack:
        yield Scratch(locate, has_index_drive, stack)
