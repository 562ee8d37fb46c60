"""`ssdtwin lab list`"""

from ssdtwin.cli.running import Printed
from ssdtwin.labs.syllabus import list_labs
from ssdtwin.rendering.terminal import print_json, print_table


class Flags(Printed):
    """List the labs. Each takes about an hour, and needs no SSD."""


def main(flags: Flags) -> None:
    if flags.as_json:
        print_json({"labs": [{"number": lab.number, "name": lab.name, "title": lab.title} for lab in list_labs()]})
    else:
        print_table([(str(lab.number), lab.name, lab.title) for lab in list_labs()])
