"""`ssdtwin partition`"""

from ssdtwin.cli.running import Reported, present, run_with_progress
from ssdtwin.workloads.query.options import PartitionOptions
from ssdtwin.workloads.query.partition import prepare


class Flags(PartitionOptions, Reported):
    """Time the hash partitioning of a table, classic or N-Hash.

    The partitions are discarded afterwards. For example:

    \b
      ssdtwin partition --db tpch --table orders --key o_custkey --memory 5m \\
        --method n-hash --partitions 256 --device iodrive-slc
    """


def main(flags: Flags) -> None:
    present(run_with_progress(prepare, flags), flags)
