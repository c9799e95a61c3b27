"""Stored frames of one setting, read in one orientation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plat.sensor.frame import Frame, FrameInfo, Pixels, RowOrder
from plat.sensor.noise_model import Converter
from plat.sensor.overscan import amplifier_regions, is_turned, upside_down
from plat.sensor.probe import Probe, window_rows
from plat.sensor.robust import in_threads
from plat.store.library import StoredFrame
from plat.store.store import Store


class StoredDarks:
    """Frames saved in the opposite row order to `row_order`, or to the first, are turned over."""

    def __init__(
        self, store: Store, frames: Sequence[StoredFrame], row_order: RowOrder | None = None
    ) -> None:
        self.frames = frames
        self.row_order = row_order or frames[0].info.row_order
        self._arrays = [store.frame(frame.id) for frame in frames]

    @property
    def info(self) -> FrameInfo:
        info = self.frames[0].info
        turned = is_turned(info, self.row_order)
        return upside_down(Frame(np.empty((0, 0)), info)).info if turned else info

    @cached_property
    def shape(self) -> tuple[int, int]:
        return stored_shape(self.frames[0])

    @property
    def converter(self) -> Converter:
        steps = [frame.step_adu for frame in self.frames if frame.step_adu]
        white = min(frame.white_level_adu for frame in self.frames)
        return Converter(white, min(steps, default=None))

    def read(self, index: int, rows: slice = slice(None)) -> Pixels:
        if not is_turned(self.frames[index].info, self.row_order):
            return self._arrays[index][rows]
        height = self.shape[0]
        top, bottom, _ = rows.indices(height)
        return self._arrays[index][height - bottom : height - top][::-1]

    def block(self, rows: slice) -> Pixels:
        """Return some rows of every frame, in the shape (frames, rows, columns)."""
        wanted = range(self.shape[0])[rows]
        shape = len(self.frames), len(wanted), self.shape[1]
        block = np.empty(shape, np.result_type(*(array.dtype for array in self._arrays)))
        for index, out in enumerate(block):
            if is_turned(self.frames[index].info, self.row_order):
                out[:] = self.read(index, rows)
            else:
                self._arrays[index].read_into(out, wanted.start)
        return block

    def probe(self, index: int) -> Probe:
        frame = self.frames[index]
        thumbnail = np.array(frame.thumbnail)[:: -1 if is_turned(frame.info, self.row_order) else 1]
        return Probe(self.read(index, window_rows(self.shape)).copy(), thumbnail)

    def probes(self) -> list[Probe]:
        return in_threads(self.probe, range(len(self.frames)))


def stored_shape(frame: StoredFrame) -> tuple[int, int]:
    regions = amplifier_regions(frame.info)
    return max(region.bottom for region in regions), max(region.right for region in regions)
