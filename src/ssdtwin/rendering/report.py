"""Writing a result as a report."""

from ssdtwin.common.display import Displayed
from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.output import PathLike, atomic_output
from ssdtwin.rendering.page import render_page
from ssdtwin.rendering.results import plots_of, summarise


def write_report(result: Displayed, path: PathLike) -> None:
    """Write any result as one HTML file that opens offline."""
    check_ending(path, "HTML")
    page = render_page(summarise(result), plots_of(result), code=getattr(result, "sql", ""))
    with atomic_output(path) as stream:
        stream.write(page.encode(errors="replace"))
