"""Serving a drive in the foreground, until it is stopped or a command has run on it."""

import os
import threading
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.simulator.emulator.command import check_command, running
from ssdtwin.simulator.emulator.emulator import Emulator, check_options
from ssdtwin.simulator.emulator.options import EmulatorOptions, ServeOptions
from ssdtwin.simulator.emulator.results import ServeResult

_POLL_S, _POLLS_PER_STATUS = 0.1, 10


def _run(options: ServeOptions) -> ServeResult:
    stop, command, child = options.stop or threading.Event(), options.command, None
    with Emulator(**options.given(EmulatorOptions)) as emulator, suppress(KeyboardInterrupt):
        if options.on_ready:
            options.on_ready(emulator)
        words = [os.fspath(word).replace("{uri}", emulator.uri) for word in command]
        with running(words, {"SSDTWIN_URI": emulator.uri}, options.command_output) if words else nullcontext() as child:
            polls = 0
            while not stop.wait(_POLL_S) and (child is None or child.poll() is None):
                polls += 1
                if not polls % _POLLS_PER_STATUS:
                    status = emulator.status()
                    if options.on_status:
                        options.on_status(status)
    return replace(emulator.stop(), command_status=child.returncode if child else None)


def prepare(options: ServeOptions) -> Prepared[ServeResult]:
    if options.command:
        check_command(options.command)
    # The emulator gets the loaded profile, so that a policy's file is not run a second time.
    loaded = {"device": check_options(options).profile, "overrides": None, "state": None}
    return Prepared(partial(_run, options.model_copy(update=loaded)))


serve = as_function("serve", ServeOptions, prepare)
