"""What must hold of every plot on a page that is open in the browser. Each function lists the faults that it finds."""

import re

WIDTHS_PIXELS = (390, 1280)

_EACH_PLOT = """async () => {
    const faults = [];
    for (const plot of document.querySelectorAll('.js-plotly-plot')) {
        const all = selector => [...plot.querySelectorAll(selector)];
        const fault = words => faults.push(`${plot.layout.title?.text}: ${words}`);
        %s
    }
    return faults;
}"""

_CUT_OR_COVERED = """
    await Plotly.relayout(plot, {autosize: true});
    const frame = plot.getBoundingClientRect();
    const words = all('.gtitle, .xtitle, .ytitle, .legendtext, .legendtitletext').filter(each => each.textContent);
    const others = all('.modebar, .nsewdrag, .xtick text, .ytick text, .slider-group, .updatemenu-button');
    for (const one of words) {
        const a = one.getBoundingClientRect();
        if (Math.max(frame.left - a.left, a.right - frame.right, frame.top - a.top, a.bottom - frame.bottom) > 1)
            fault(`"${one.textContent}" is cut`);
        for (const other of [...words, ...others].filter(each => each != one)) {
            const b = other.getBoundingClientRect();
            const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
            if (across > 2 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2)
                fault(`"${one.textContent}" meets ${other.getAttribute('class') || other.textContent}`);
        }
    }
    if (frame.right > innerWidth) fault('is wider than the window');
"""

_OUTSIDE = """
    for (const each of all('.modebar-btn'))
        if (/share|cloud|plotly/i.test(each.dataset.title)) fault(each.dataset.title);
    for (const each of all('a[href]')) fault(each.href);
"""

_FALSE_ZEROS = """
    for (const trace of plot._fullData.filter(each => each.type == 'bar' && !Array.isArray(each.base))) {
        const axis = plot._fullLayout[trace.orientation == 'h' ? 'xaxis' : 'yaxis'];
        if (trace.base || axis.type == 'log') fault('its bars do not start at 0');
    }
    for (const axis of [plot._fullLayout.xaxis, plot._fullLayout.yaxis]) {
        const isAmount = axis.type == 'linear' && axis.tickmode != 'array';
        if (isAmount && !/Seed|Times erased/.test(axis.title.text) && Math.min(...axis.range) > 0)
            fault(`${axis.title.text} starts at ${axis.range[0]}`);
        if (/\\(s\\)/.test(axis.title.text) && axis.type == 'linear' && axis.range[1] > 1200) fault('is in seconds');
    }
"""

_BARE_WHEN_ZOOMED = """
    for (const letter of 'xy') {
        const {type, fixedrange, range: [low, high]} = plot._fullLayout[letter + 'axis'];
        if (type != 'log' || fixedrange) continue;
        for (const range of [[low + 0.01, low + 0.04], [low, high]]) {
            await Plotly.relayout(plot, {[letter + 'axis.range']: range});
            const numbers = new Set(all(`.${letter}tick text`).map(each => each.textContent));
            if (numbers.size < 2) fault(`${letter} has only [${[...numbers]}] from ${range.map(end => 10 ** end)}`);
        }
    }
"""

_HOVERS = """
    const titles = [plot.layout.xaxis, plot.layout.yaxis].map(axis => axis.title?.text || '');
    for (const [curveNumber, trace] of plot._fullData.entries()) {
        const pointNumber = plot.calcdata[curveNumber].findIndex(each => isFinite((each.x ?? NaN) + (each.y ?? NaN)));
        if (trace.hoverinfo == 'skip' || (pointNumber < 0 && trace.type != 'heatmap')) continue;
        Plotly.Fx.unhover(plot);
        Plotly.Fx.hover(plot, [trace.type == 'heatmap' ? {curveNumber, xval: 0, yval: 0} : {curveNumber, pointNumber}]);
        const lines = all('.hovertext text.nums').flatMap(each => each.children.length ? [...each.children] : [each]);
        faults.push([plot.layout.title.text, titles, lines.map(each => each.textContent).join('; ')]);
    }
    Plotly.Fx.unhover(plot);
"""
_AMOUNT = re.compile(r"\d(%|×| (ns|µs|ms|s|min|h|days|[KMGT]?i?B|[kMG]?B/s|IOPS|J|bits|workers|steps)\b)")


def cut_or_covered(page):
    faults = []
    for width in WIDTHS_PIXELS:
        page.set_viewport_size({"width": width, "height": 800})
        faults += [f"at {width}, {each}" for each in page.evaluate(_EACH_PLOT % _CUT_OR_COVERED)]
    return faults


def outside_links(page):
    return page.evaluate(_EACH_PLOT % _OUTSIDE)


def misleading_axes(page):
    return page.evaluate(_EACH_PLOT % _FALSE_ZEROS)


def bare_when_zoomed(page):
    return page.evaluate(_EACH_PLOT % _BARE_WHEN_ZOOMED)


def hover_labels(page):
    """For a point of each series: its plot's title, the titles of its axes, and the label."""
    return page.evaluate(_EACH_PLOT % _HOVERS)


def unclear_hovers(page):
    """A label names its quantities, and has a unit if an axis has."""
    return [
        f"{title}: {label!r}"
        for title, axes, label in hover_labels(page)
        if not re.search(r"\w: |erased|workers", label)
        or re.search(r"(?<!<b>)%\{", label)
        or (any(each.endswith(")") for each in axes) and not _AMOUNT.search(label))
    ]


def faults_of_plots(page):
    checks = (outside_links, misleading_axes, cut_or_covered, unclear_hovers, bare_when_zoomed)
    return [fault for check in checks for fault in check(page)]
