"""`ssdtwin lab start`"""

import shlex
from importlib.util import find_spec

from ssdtwin.cli.running import Printed
from ssdtwin.labs.starting import StartOptions, prepare
from ssdtwin.rendering.terminal import print_json, print_notices, print_table
from ssdtwin.rendering.text import printable


class Flags(StartOptions, Printed):
    pass


def main(flags: Flags) -> None:
    started = prepare(flags).run()
    if not find_spec("jupyterlab"):
        print_notices(["JupyterLab is not installed beside ssdtwin; add it with `python -m pip install jupyterlab`"])
    if flags.as_json:
        print_json(started.to_dict())
        return
    print(printable(f"Wrote {started.notebook}, in the variant of seed {started.seed}.\n"))
    print_table(
        [
            ("Open it", f"jupyter lab {shlex.quote(started.notebook)}"),
            ("Check it", f"ssdtwin lab check {shlex.quote(str(flags.folder))}"),
            ("Hand in", started.answers),
        ]
    )
