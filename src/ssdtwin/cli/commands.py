"""Finding a command's function, whose module loads only then."""

from collections.abc import Callable
from importlib import import_module

# Each command's module in this folder. Its function there has the command's name.
COMMANDS = {
    "demo": "demo_command",
    "devices": "drive_commands",
    "replay": "replay_command",
    "run": "run_command",
    "load": "load_command",
    "query": "query_command",
    "partition": "partition_command",
    "host": "host_command",
    "measure": "measure_command",
    "calibrate": "calibrate_command",
    "validate": "validate_command",
    "probe": "probe_command",
    "sweep": "sweep_command",
    "serve": "serve_command",
    "reproduce": "reproduce_command",
}
# A group's commands are the functions GROUP_COMMAND in GROUP_commands.py.
GROUPS = {
    "trace": ("Describe and convert block traces.", ("info", "convert")),
    "lab": ("Hand out and mark the teaching labs.", ("list", "start", "check", "mark")),
}


def command_function(name: str) -> Callable[..., None]:
    function: Callable[..., None] = getattr(import_module(f"ssdtwin.commands.{name}.flags"), name)
    return function


def member_function(group: str, name: str) -> Callable[..., None]:
    function: Callable[..., None] = getattr(
        import_module("ssdtwin.commands." + {"trace": "trace_info", "lab": "lab_check"}[group] + ".flags"),
        f"{group}_{name}",
    )
    return function
