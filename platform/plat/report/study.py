"""What a study found, and the pictures that only studies draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes

from plat.report.charts import COLOURS, chart, line_chart
from plat.report.crops import png
from plat.report.page import Block, Figure, Gallery, Heading, Picture, Section, Table, render
from plat.sensor.frame import Pixels

Curve = tuple[Sequence[int], Sequence[float]]


@dataclass(frozen=True)
class Findings:
    """The first column of each table names its rows."""

    blocks: Sequence[Block]
    curves: Mapping[str, Curve] = field(default_factory=dict)

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        return [f for block in self.blocks if isinstance(block, Gallery) for f in block.figures]

    def page(self, title: str, subtitle: str, parameters: Mapping[str, object]) -> str:
        blocks: list[Block] = []
        for block in self.blocks:
            blocks += (
                [Heading(block.caption), Table(block.rows)] if isinstance(block, Table) else [block]
            )
        given = Table([{"parameter": k, "value": str(v)} for k, v in parameters.items()])
        return render(title, [Section("Results", blocks), Section("How it ran", [given])], subtitle)


def learning_curves(title: str, curves: Mapping[str, Curve], bm3d: float | None = None) -> Figure:
    picture = line_chart(curves, "patches seen", "gain over the input, dB", reference=bm3d)
    return Figure(picture, title, "" if bm3d is None else "The dashed line is BM3D.")


def dots(rows: Sequence[Mapping[str, object]], columns: Sequence[str], label: str) -> Picture:
    """One colour for each of a table's `columns`, and one line of the chart for each row."""

    def draw(axes: Axes) -> None:
        names = [str(next(iter(row.values()))) for row in rows]
        for column in columns:
            values = np.array([row.get(column) for row in rows], float)
            axes.plot(values, names, "o", label=column if len(columns) > 1 else "")
        axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))

    return chart(draw, (4.6, 0.9 + 0.22 * len(rows)))


def contours(spectrum: Pixels, levels: Pixels) -> Picture:
    def draw(axes: Axes) -> None:
        frequencies = np.fft.fftshift(np.fft.fftfreq(len(spectrum)))
        logs, rising = np.log(spectrum.clip(1e-30)), np.unique(np.log(levels))
        logs[len(logs) // 2, len(logs) // 2] = logs.max()  # each patch has lost its mean
        axes.contour(frequencies, frequencies, logs, rising, colors=COLOURS, linestyles="solid")
        axes.set(xlabel="cycles a pixel", aspect="equal")
        axes.grid(False)

    return chart(draw, (3.2, 3.2))


def basis_sheet(bases: Pixels) -> Picture:
    """Lay out (grid, grid, side, side) patches, each stretched on its own about mid grey."""
    levels = 0.5 + bases / (2 * np.abs(bases).max((2, 3), keepdims=True) + 1e-30)
    framed = np.pad(levels, [(0, 0), (0, 0), (1, 1), (1, 1)])
    sheet = framed.swapaxes(1, 2).reshape(len(bases) * framed.shape[2], -1)
    return png((sheet * 255).round().astype(np.uint8))
