"""An MQSim workload's scenarios as a finding and tables."""

from ssdtwin import ScenarioResult, WorkloadResult
from ssdtwin.commands.run.scenario_tables import flow_table
from ssdtwin.common.units import format_count, format_size
from ssdtwin.rendering.text import Summary


def _title(result: ScenarioResult) -> str:
    if not result.capacity_bytes:
        return f"Scenario {result.scenario}"
    used = f"{float(result.overrides['used']):.0%} used" if "used" in result.overrides else None
    contents = [format_size(result.capacity_bytes), None if used and result.state == "filled" else result.state, used]
    return f"Scenario {result.scenario} ({', '.join(filter(None, contents))})"


def summary(result: WorkloadResult) -> Summary:
    tables = [flow_table(each)._replace(title=_title(each)) for each in result.scenarios]
    scenarios = format_count(len(result.scenarios), "scenario")
    flows = sum(len(each.tenants) for each in result.scenarios)
    return Summary(
        "MQSim workload",
        f"{result.device} ran {scenarios} of {result.job_file}, each on its own. --scenario N shows one in full.",
        tables,
        result.notices,
        [("Scenarios", f"{len(result.scenarios):,}"), ("Flows", f"{flows:,}")],
        tables_before_plots=len(tables),
    )
