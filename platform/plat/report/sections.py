"""The fleet report: an overview, then a section for each camera."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from plat.report import curves, tables
from plat.report.charts import Series
from plat.report.crops import crops, removed_noise
from plat.report.fleet import CameraStatus
from plat.report.page import (
    Badge,
    Block,
    Code,
    Figure,
    Folded,
    Gallery,
    Heading,
    Link,
    Numbers,
    Section,
    Table,
    Tone,
)
from plat.sensor.frame import Pixels

SHOWN_ROWS = 8
_TONES: dict[str, Tone] = {
    **dict.fromkeys(["ok", "in use", "released"], "good"),
    **dict.fromkeys(["drifted", "soon", "candidate", "rejected"], "warn"),
    **dict.fromkeys(["needs darks", "now", "revoked"], "bad"),
}


@dataclass(frozen=True)
class Example:
    """Part of a light, top row first."""

    before: Pixels
    after: Pixels
    cfa: str | None
    origin: str


@dataclass
class Evidence:
    """What a camera's section shows beyond its status. Any of it may be missing."""

    maps: list[Figure] = field(default_factory=list)
    maps_of: str = ""
    example: Example | None = None
    marks: dict[str, curves.Marks] = field(default_factory=dict)  # by network, the one in use first
    marks_of: str = ""
    losses: Series = field(default_factory=dict)
    history: tables.Rows = field(default_factory=list)
    releases: tables.Rows = field(default_factory=list)
    studies: Sequence[Link] = ()
    faults: list[str] = field(default_factory=list)


def fleet_section(fleet: Sequence[CameraStatus]) -> Section:
    if not fleet:
        return Section("Fleet", ["No cameras yet. Run `plat ingest DARKS --camera ID`."], "fleet")
    totals = {
        "Cameras": len(fleet),
        "Need darks": sum(camera.state == "needs darks" for camera in fleet),
        "Drifted": sum(camera.state == "drifted" for camera in fleet),
        "Darks": sum(camera.darks for camera in fleet),
        "Epochs": sum(camera.epochs for camera in fleet),
        "Releases": sum(camera.releases for camera in fleet),
        "Quarantined": sum(len(camera.quarantine) for camera in fleet),
    }
    calendar = curves.calendar(fleet)
    blocks = [
        Numbers(totals),
        Table(_styled(tables.camera_rows(fleet))),
        *([calendar] if calendar else []),
        *_part("Darks to take next", tables.advice_rows(fleet, 2)),
    ]
    return Section("Fleet", blocks, "fleet")


def camera_section(camera: CameraStatus, evidence: Evidence) -> Section:
    def own(rows_of: Callable[[list[CameraStatus]], tables.Rows]) -> tables.Rows:
        return tables.without_camera(rows_of([camera]))

    blocks: list[Block] = [*_headline(camera, evidence), *evidence.faults]
    if example := evidence.example:
        before, after = crops([example.before, example.after], example.cfa)
        removed = removed_noise(example.before, example.after)
        figures = [
            Figure(before, "Before", "Calibrated: the SCI plane."),
            Figure(after, "After", "Denoised, in the same stretch."),
            Figure(removed, "Removed", "Before less after. It should hold only noise."),
        ]
        blocks += [Heading("Denoising"), example.origin, Gallery(figures)]
    if evidence.maps:
        blocks += [Heading("Calibration"), evidence.maps_of, Gallery(evidence.maps)]
    note = "From each setting's latest epoch. Read noise and dark current need a second exposure."
    blocks += _part("Settings", tables.setting_rows(camera), note, shown=20)
    ageing = curves.ageing(camera) or "A curve needs two dated epochs of one setting."
    blocks += [Heading("Ageing"), ageing, *_folded(own(tables.drift_rows))]
    if figures := curves.network(evidence.marks, evidence.losses):
        blocks += [Heading("Network"), evidence.marks_of, Gallery(figures)]
    blocks += [
        *_part("Release history", evidence.history),
        *([Folded("Every release", [Table(_styled(evidence.releases))])] * bool(evidence.releases)),
        *_part("Flats", tables.flat_rows(camera)[::-1]),
        *_part("Quarantine", own(tables.quarantine_rows), "`plat quarantine` lets frames back in."),
        *_part("Darks to take next", own(tables.advice_rows)),
        *_part("Studies", [{"Study": link} for link in evidence.studies]),
    ]
    anchor, badge = _anchor(camera.camera), _badge(camera.state)
    shown = camera.main_setting.setting if camera.main_setting else ""
    subtitle = " \N{MIDDLE DOT} ".join(filter(None, [camera.description, shown]))
    return Section(camera.camera, blocks, anchor, subtitle, badge)


def _headline(camera: CameraStatus, evidence: Evidence) -> list[Block]:
    if (setting := camera.main_setting) is None:
        return []
    epoch, marks = setting.latest, next(iter(evidence.marks.values()), {})
    flux = marks.get("flux_snr_20")
    values = {
        f"e-/ADU ({epoch.gain_source})": epoch.e_per_adu,
        "Read noise, e-": epoch.read_noise_e,
        "Dark current, e-/s": epoch.dark_current_e_per_s,
        "Noise, ADU": epoch.noise_adu,
        "Hot pixels": epoch.hot_pixels,
        "Error removed, dB": marks.get("gain_db"),
        "Flux at S/N 20": flux and f"{flux:.1%}",
    }
    return [Numbers({label: value for label, value in values.items() if value is not None})]


def _part(title: str, rows: tables.Rows, note: str = "", shown: int = SHOWN_ROWS) -> list[Block]:
    return [Heading(title), *_folded(rows, note, shown)] if rows else []


def _folded(rows: tables.Rows, note: str = "", shown: int = SHOWN_ROWS) -> list[Block]:
    first, rest = _styled(rows[:shown]), _styled(rows[shown:])
    return [Table(first, note), *([Folded(f"{len(rest):,} more", [Table(rest)])] if rest else [])]


def _styled(rows: tables.Rows) -> tables.Rows:
    styles: Mapping[str, Callable[[Any], object]] = {
        "Camera": lambda camera: Link(camera, f"#{_anchor(camera)}"),
        **dict.fromkeys(["State", "When"], _badge),
        **dict.fromkeys(["Release", "Flat"], Code),
    }
    return [{k: styles[k](v) if k in styles else v for k, v in row.items()} for row in rows]


def _badge(text: str) -> Badge:
    return Badge(text, _TONES.get(text, "quiet"))


def _anchor(camera: str) -> str:
    return f"camera-{camera}"
