"""Gives each frame of one camera its dark, flat and release, and applies them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plat.errors import PlatError, UsageError
from plat.registry.release import Release, State
from plat.sensor.blend import DarkMethod
from plat.sensor.correct import Calibrated, correct
from plat.sensor.dark import Dark, DarkModel
from plat.sensor.exposure import Exposure, exposure_of
from plat.sensor.flat import Flat
from plat.sensor.frame import Frame, FrameInfo, Kind, Quality, RowOrder
from plat.sensor.hot_pixels import contrast, mismatch
from plat.sensor.mosaic import period_of
from plat.sensor.overscan import is_turned, upside_down
from plat.sensor.selection import Choice, choose
from plat.sensor.setting import Tolerances
from plat.store.library import FlatSet, Library
from plat.store.store import Store
from plat.workflows.frames.classic_darks import classic_dark
from plat.workflows.frames.dark_models import DarkModels
from plat.workflows.frames.flat_choice import flat_for, unflattened
from plat.workflows.models.releases import current_releases, epoch_of
from plat.workflows.workspace import Workspace

CACHED_PIXELS = 60_000_000
CLEAR_LEAD = 25.0  # in `mismatch`: one hot pixel that only one epoch explains


@dataclass(frozen=True)
class Match:
    """All that was decided for a frame. Its arrays are in the calibration's row order."""

    release: Release
    choice: Choice
    model: DarkModel
    exposure: Exposure
    dark: Dark
    flat: FlatSet | None
    row_order: RowOrder | None
    turned: bool
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Calibrator:
    """A camera's releases, pinned when it was made. It is small, and can be sent to a worker."""

    camera: str
    store: Store
    library: Library
    releases: Mapping[str, Release]  # in force, by calibration
    tolerances: Tolerances
    method: DarkMethod = DarkMethod.MASTER
    has_flats: bool = False  # even if they still wait for their darks

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        camera: str,
        method: DarkMethod = DarkMethod.MASTER,
        release: str | None = None,
    ) -> Calibrator:
        """With `release`, every frame gets that one, whatever its date."""
        library, releases = workspace.library(camera), current_releases(workspace, camera)
        if release:
            pinned = workspace.registry.release(release)
            if pinned.camera != camera or pinned.state is State.REVOKED:
                raise UsageError(f"{release} is revoked, or not {camera}'s. Choose another.")
            biases = [epoch for epoch in library.epochs if not epoch.setting.exposure_s]
            library = replace(library, epochs=(epoch_of(workspace.store, pinned), *biases))
            releases |= {pinned.calibration: pinned}
        has_flats = any(frame.info.kind is Kind.FLAT for frame in library.frames)
        frames = () if method is DarkMethod.MASTER else library.frames
        library = Library(frames, library.epochs, library.flats)
        tolerances = workspace.profile(camera).tolerances
        return cls(camera, workspace.store, library, releases, tolerances, method, has_flats)

    @property
    def largest_frame_pixels(self) -> int:
        shapes = (epoch.setting.readout.shape for epoch in self.library.epochs)
        return max((rows * columns for rows, columns in shapes), default=1)

    @cached_property
    def models(self) -> DarkModels:
        return DarkModels(self.store, min(max(CACHED_PIXELS // self.largest_frame_pixels, 1), 64))

    def match(self, frame: Frame) -> Match:
        info = frame.info
        _require_raw(info)
        choices, in_doubt = self._choices(info)
        choice = choices[0] if len(choices) == 1 else self._by_hot_pixels(frame, choices)
        model = self.models.model(choice, "B" not in info.calibration_state)
        turned = is_turned(info, model.calibration.row_order)
        exposure = exposure_of(upside_down(frame) if turned else frame, model.calibration)
        evidence = exposure.pixels, exposure.quality == 0, period_of(exposure.cfa)
        if in_doubt and not model.fit(*evidence, choice.expected_scale):
            raise self._revoked("too few hot pixels show whether another epoch's darks fit it")
        dark = model.predict(*evidence, choice)
        if self.method is not DarkMethod.MASTER:
            dark = classic_dark(self.models, self.library, choice, self.method, exposure, info)
        flat = flat_for(info, self.library.flats)
        notices = [unflattened(info, self.camera)] if self.has_flats and not flat else []
        release = self.releases[choice.epoch.calibration]
        if 365 < (days := choice.epoch.days_from(info.observed_at)) < np.inf:
            gap = f"its darks are over {days // 365 * 12:.0f} months away"
            notices.append(f"{gap}, so some hot pixels may be neither removed nor flagged.")
        row_order = model.calibration.row_order or info.row_order
        return Match(
            release, choice, model, exposure, dark, flat, row_order, turned, tuple(notices)
        )

    def apply(self, match: Match, *, frugal: bool = False) -> Calibrated:
        """Return the calibrated frame, still in the calibration's row order.

        With `frugal`, no map is kept for the next frame.
        """
        calibration = match.model.calibration
        flat = (self.store.flat if frugal else self._flat)(match.flat.flat) if match.flat else None
        if flat and flat.row_order and match.row_order not in (None, flat.row_order):
            flat = Flat(flat.response[::-1], flat.relative_variance[::-1], match.row_order)
        if flat and flat.response.shape != calibration.master_adu.shape:
            raise PlatError("its flat is trimmed differently from its darks. Ingest both again.")
        gains = self.library.flat_gains(match.choice.epoch.setting.readout)
        refine = self.method is DarkMethod.MASTER
        result = correct(
            match.exposure, match.dark, calibration, flat, gains, refine=refine, spend_flat=frugal
        )
        if frugal:
            self.models.forget()
        return replace(result, notices=match.notices + result.notices)

    def _choices(self, info: FrameInfo) -> tuple[list[Choice], bool]:
        """Return the darks among which only hot pixels can decide, and whether they must agree."""
        epochs = self.library.epochs
        choices = choose(info, epochs, self.tolerances, self.camera)
        revoked = choices[0].epoch.calibration not in self.releases
        if any(name not in self.releases for c in choices for name in c.calibrations):
            released = [epoch for epoch in epochs if epoch.calibration in self.releases]
            try:
                choices = choose(info, released, self.tolerances, self.camera)
            except PlatError as error:
                raise self._revoked("no other darks fit it") from error
        if revoked:
            choices = [replace(c, reason=f"{c.reason}, in place of revoked ones") for c in choices]
        best = choices[0]
        undated = [c for c in choices if np.isinf(c.epoch.days_from(info.observed_at))]
        if best not in undated:
            return [best], revoked
        setting = best.epoch.setting
        rivals = [
            c for c in choices if not c.scaled or c.epoch.setting.conditions == setting.conditions
        ]
        return rivals, revoked

    def _by_hot_pixels(self, frame: Frame, choices: Sequence[Choice]) -> Choice:
        names = tuple(choice.epoch.calibration for choice in choices)

        def patterns() -> tuple[np.ndarray, list[np.ndarray]]:
            # Each is loaded twice, since all of a large sensor's epochs may not fit in memory.
            hot = np.unique(np.concatenate([self.models.calibration(n).hot_indices for n in names]))
            held = map(self.models.calibration, names)
            return hot, [contrast(c.master_adu, hot, period_of(c.cfa))[0] for c in held]

        first = self.models.calibration(names[0])
        hot, candidates = self.models.held("patterns", names, patterns)
        turned = is_turned(frame.info, first.row_order)
        exposure = exposure_of(upside_down(frame) if turned else frame, first)
        seen, scatter = contrast(exposure.pixels, hot, period_of(first.cfa))
        seen[exposure.quality.flat[hot] & np.uint8(Quality.SATURATED) != 0] = np.nan
        costs = np.array([mismatch(seen, scatter, pattern) for pattern in candidates])
        order = np.argsort(costs).tolist()
        likely = [choices[index] for index in order if costs[index] < costs.min() + CLEAR_LEAD]
        levels = [choice.epoch.character.level_adu for choice in likely]
        if np.ptp(levels) > first.character.noise_adu:
            raise PlatError(
                "it or the darks are undated, and its hot pixels fit several epochs of "
                "different level. Give --date, or pin one with --release."
            )
        return replace(likely[0], reason=f"{likely[0].reason}, matched by hot pixels")

    def _flat(self, name: str) -> Flat:
        return self.models.held("flat", name, lambda: self.store.flat(name))

    def _revoked(self, cause: str) -> PlatError:
        return PlatError(
            f"the release of its darks is revoked, and {cause}.\n"
            "Ingest other darks, or undo that with `plat models promote`."
        )


def _require_raw(info: FrameInfo) -> None:
    if set(info.calibration_state) - {"B"}:
        state = f"already calibrated (CALSTAT {info.calibration_state})"
    elif info.combined_count > 1:
        state = f"a stack of {info.combined_count} frames"
    else:
        return
    raise PlatError(f"it is {state}. Use the raw frames, or denoise it with --calibrated.")
