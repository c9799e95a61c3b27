"""The report's charts: a fleet's calendar, a sensor's ageing and a network's marks."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from matplotlib.axes import Axes

from plat.report.charts import COLOURS, Series, chart, date_axis, line_chart
from plat.report.fleet import CameraStatus
from plat.report.page import Figure, Gallery

Marks = Mapping[str, float | None]  # as the gate names them
MOST_SETTINGS = 6
_AGEING = (
    ("hot_pixels", "Hot pixels", "count"),
    ("dark_current_e_per_s", "Dark current", "e-/s in a typical pixel"),
    ("noise_adu", "Noise of one dark", "ADU"),
    ("level_adu", "Level of the master dark", "ADU"),
)


def calendar(fleet: Sequence[CameraStatus]) -> Figure | None:
    spans: dict[bool, list[tuple[int, datetime, datetime]]] = {False: [], True: []}
    for row, camera in enumerate(fleet):
        for epoch in (epoch for setting in camera.settings for epoch in setting.epochs):
            if epoch.darks_from and epoch.darks_until:
                spans[bool(epoch.drift)].append((row, epoch.darks_from, epoch.darks_until))

    def draw(axes: Any) -> None:
        for drifted, name in enumerate(["an epoch's darks", "an epoch that began with drift"]):
            if found := spans[bool(drifted)]:
                rows, starts, ends = zip(*found, strict=True)
                style = {"color": COLOURS[drifted], "alpha": 0.35, "capstyle": "round"}
                axes.hlines(rows, starts, ends, linewidth=7, **style)
                axes.plot(starts, rows, "o", color=COLOURS[drifted], markersize=7, label=name)
        axes.set_yticks(range(len(fleet)), [camera.camera[:30] for camera in fleet])
        axes.set_ylim(len(fleet) - 0.4, -0.6)
        date_axis(axes, 12)

    size_in = 11, 0.9 + 0.25 * len(fleet)
    return Figure(chart(draw, size_in), "Darks in time") if any(spans.values()) else None


def ageing(camera: CameraStatus) -> Gallery | None:
    """A point for each dated epoch, of the settings with the longest record."""
    darks = [setting for setting in camera.settings if setting.exposure_s] or camera.settings
    shown = sorted(darks, key=lambda s: (-len(s.epochs), -s.latest.darks))[:MOST_SETTINGS]
    if not any(len(setting.epochs) > 1 for setting in shown):
        return None
    figures: list[Figure] = []
    for field, title, unit in _AGEING:
        series = {}
        for setting in shown:
            known = [e for e in setting.epochs if e.darks_from and getattr(e, field) is not None]
            values = [getattr(epoch, field) for epoch in known]
            series[camera.name_of(setting)] = [epoch.darks_from for epoch in known], values
        if len(figures) < 3 and any(values for _, values in series.values()):
            picture = line_chart(series, "", unit, from_zero=field != "level_adu")
            figures.append(Figure(picture, title))
    return Gallery(figures) if figures else None


def network(marks: Mapping[str, Marks], losses: Series) -> list[Figure]:
    figures = [_flux_kept(marks), _error_removed(marks)] if marks else []
    return [*figures, _training(losses)] if losses else figures


def _training(curves: Series) -> Figure:
    caption = "Each point is a mean over new scenes and darks, so it scatters."
    return Figure(line_chart(curves, "step", "loss"), "Training", caption)


def _flux_kept(marks: Mapping[str, Marks]) -> Figure:
    series = {}
    for name, scores in marks.items():
        kept = sorted((float(snr), flux) for snr, flux in _named(scores, "flux_snr_").items())
        series[name] = [snr for snr, _ in kept], [100 * flux for _, flux in kept]
    picture = line_chart(series, "a star's S/N", "% of its flux", log_x=True, reference=100)
    caption = "Every denoiser dims stars near the noise. Measure and stack on SCI."
    return Figure(picture, "Flux against S/N", caption)


def _error_removed(marks: Mapping[str, Marks]) -> Figure:
    def draw(axes: Axes) -> None:
        kinds: dict[str, int] = {}
        for number, (name, scores) in enumerate(marks.items()):
            by_kind: dict[str, list[float]] = {}
            for scene, gain_db in _named(scores, "gain_db/").items():
                by_kind.setdefault(scene.rpartition("-")[0], []).append(gain_db)
            height = 0.76 / len(marks)
            offset = (number - (len(marks) - 1) / 2) * height
            rows = [kinds.setdefault(kind, len(kinds)) + offset for kind in by_kind]
            axes.barh(
                rows, [sum(each) / len(each) for each in by_kind.values()], height, label=name
            )
        axes.set_yticks(range(len(kinds)), list(kinds))
        axes.invert_yaxis()
        axes.set_xlabel("dB")
        axes.xaxis.grid(True)
        axes.yaxis.grid(False)

    return Figure(chart(draw), "Error removed, by scene", "6 dB halves the error.")


def _named(scores: Marks, prefix: str) -> dict[str, float]:
    known = ((name, value) for name, value in scores.items() if name.startswith(prefix))
    return {name.removeprefix(prefix): value for name, value in known if value is not None}
