"""Charts in one style, as SVG. A page shows them as images, in which no text can act."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib import dates, rcsetup, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plat.report.page import Picture

Series = Mapping[str, tuple[Sequence[Any], Sequence[float]]]
COLOURS = ("#2557c7", "#e0790b", "#15946b", "#c2379a", "#7a56d1", "#3aa6d9", "#8a6d3b", "#6b7689")
GREY = "#5b6679"
MARKED_POINTS = 30
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "plat",  # the same chart gives the same bytes
    "font.size": 10,
    # Browsers set the text, in a font that is no wider than the one measured here.
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,
    "date.converter": "concise",
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "axes.spines.left"], False),
    **dict.fromkeys(["axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], GREY),
    **dict.fromkeys(["axes.edgecolor", "xtick.color"], "#b9c1d0"),
    **dict.fromkeys(["axes.grid", "axes.axisbelow"], True),
    **dict.fromkeys(["ytick.major.size", "ytick.minor.size", "xtick.minor.size"], 0),
    "axes.grid.axis": "y",
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebf2",
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
}


def chart(draw: Callable[[Axes], object], size_in: tuple[float, float] = (4.6, 2.9)) -> Picture:
    """Let `draw` fill a pair of axes. What it labels goes into a legend below the picture."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        figure = Figure(size_in, layout="tight")
        axes = figure.subplots()
        draw(axes)
        svg = BytesIO()
        figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None})
    handles, labels = axes.get_legend_handles_labels()
    legend = tuple(zip(map(_colour_of, handles), labels, strict=True))
    return Picture(svg.getvalue(), "image/svg+xml", legend)


def line_chart(
    series: Series,
    x_label: str,
    y_label: str,
    *,
    log_x: bool = False,
    log_y: bool = False,
    from_zero: bool = False,
    reference: float | None = None,
    size_in: tuple[float, float] = (4.6, 2.9),
) -> Picture:
    """One line for each name. x holds numbers, dates or names. A name of '' gets no legend."""

    def draw(axes: Axes) -> None:
        for name, (x, y) in series.items():
            axes.plot(x, y, label=name, marker="o" if len(x) <= MARKED_POINTS else None)
        if reference is not None:
            axes.axhline(reference, color=GREY, linewidth=0.9, linestyle=(0, (4, 3)), zorder=1)
        axes.set(xlabel=x_label, ylabel=y_label)
        for logarithmic, scale, axis in (
            (log_x, axes.set_xscale, axes.xaxis),
            (log_y, axes.set_yscale, axes.yaxis),
        ):
            if logarithmic:
                scale("log")
                low, high = axis.get_view_interval()
                if high < 5 * low:
                    axis.set_major_locator(ticker.MaxNLocator(5))
                elif high < 1000 * low:
                    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_locator(ticker.NullLocator())
        if from_zero:
            axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        if any(isinstance(at, datetime) for x, _ in series.values() for at in x):
            date_axis(axes)

    return chart(draw, size_in)


def date_axis(axes: Axes, most_ticks: int = 6) -> None:
    """At least a week wide, so that one night's points are not spread over its minutes."""
    start, end = axes.get_xlim()
    margin = max(7 - (end - start), 0) / 2
    axes.set_xlim(start - margin, end + margin)
    locator = dates.AutoDateLocator(minticks=2, maxticks=most_ticks)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _colour_of(handle: Any) -> str:
    handle = handle[0] if isinstance(handle, tuple) else handle  # bars and error bars
    colour = handle.get_color() if hasattr(handle, "get_color") else handle.get_facecolor()
    return matplotlib.colors.to_hex(matplotlib.colors.to_rgba_array(colour)[0])
