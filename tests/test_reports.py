"""Reports in a real browser, with the network off."""

import pytest
from playwright.sync_api import sync_playwright

import ssdtwin
from support import SMALL_PROFILE, tool

pytestmark = pytest.mark.uninstrumented

MARKUP = "<img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=flags)


@pytest.fixture
def opened(browser, tmp_path):
    def open_report(result):
        ssdtwin.write_report(result, tmp_path / "report.html")
        page = browser.new_context(offline=True).new_page()
        problems = []
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("http") and problems.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert problems == []
        return page

    return open_report


def test_a_run_shows_its_figures_and_plots(opened, small):
    page = opened(ssdtwin.run(small, rw="read", number_ios=1000))
    assert "20,000 IOPS" in page.inner_text(".finding")
    assert page.locator(".js-plotly-plot").count() == 5
    assert page.evaluate("document.getElementById('figure-0').data.map(bar => [bar.name, bar.x])") == [
        ["flash", [100, 100]]
    ]
    assert page.evaluate("document.getElementById('figure-1').data[0].x") == [50]


def test_a_run_that_takes_no_time_has_a_report(opened):
    assert "took no time" in opened(ssdtwin.run("null")).inner_text(".finding")


def test_the_demo_compares_drives_and_channels(opened, tmp_path):
    page = opened(ssdtwin.demo(tmp_path, scale=0.01))
    assert page.locator(".js-plotly-plot").count() == 4
    assert "2 channels" in page.inner_text("body")


def test_a_query_shows_each_operators_time(opened, tpch):
    result = ssdtwin.query("SELECT count(*) FROM orders", tpch, "generic-sata")
    bars = opened(result).evaluate("document.getElementById('figure-0').data.map(bar => bar.x)")
    assert sum(map(sum, bars)) == pytest.approx(1000 * result.elapsed_s)


def test_users_text_stays_text(opened, tpch, tmp_path):
    profile = tmp_path / f"{MARKUP}.toml"
    profile.write_text(SMALL_PROFILE)
    page = opened(ssdtwin.query("SELECT '</script><b>' AS \"<i>\" FROM region", tpch, profile))
    assert all(text in page.inner_text("body") for text in (MARKUP, "</script><b>", "<i>"))
    assert page.locator("img, b, i").count() == 0


def test_a_trace_shows_its_offsets_and_keeps_names_as_text(opened, tmp_path):
    name = '"' + MARKUP.replace('"', '""') + '"'
    lines = [f"0,read,1048576,512,{name},9,{name}", f"1000,read,0,512,{name},9,", "2000,write,0,512,b,9,"]
    header = "time_ns,op,offset_bytes,size_bytes,device,latency_ns,process"
    (tmp_path / "trace.csv").write_text("\n".join([header, *lines, ""]))
    page = opened(ssdtwin.trace_info(tmp_path / "trace.csv"))
    titles = page.locator(".gtitle").all_text_contents()
    assert titles[0] == f"Offset over time on device {MARKUP} (1 of 2)"
    assert {"Sizes", "Seeks", "Gaps between requests", "Depth at issue", "Measured latency"} <= set(titles)
    assert page.evaluate("Array.from(document.getElementById('figure-0').calcdata[0], point => point.y)") == [1, 0]
    assert page.locator("td").all_text_contents().count(MARKUP) == 2
    assert page.locator("img").count() == 0
