"""A release as one file: safetensors arrays and JSON. It names no path and holds no code."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import from_json, to_jsonable_python
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from plat.errors import PlatError
from plat.registry.release import Release
from plat.sensor.calibration import Calibration
from plat.sensor.epoch import Epoch
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import period_of
from plat.store.bundle import pixels_id
from plat.store.files import content_id, staged

SUFFIX = ".plat"
LONGEST_RECORD = 4_000_000


@dataclass(frozen=True)
class Parcel:
    release: Release
    epoch: Epoch
    calibration: Calibration
    network: bytes
    profile: str | None  # the camera's, as TOML


@dataclass(frozen=True)
class _Label:
    release: Release
    epoch: Epoch
    calibration: dict[str, Any]  # all but its arrays
    profile: str | None
    format: int = 1


def write_parcel(path: Path, parcel: Parcel) -> None:
    parts = {field.name: getattr(parcel.calibration, field.name) for field in fields(Calibration)}
    arrays = {k: np.ascontiguousarray(v) for k, v in parts.items() if isinstance(v, np.ndarray)}
    values = to_jsonable_python({k: v for k, v in parts.items() if k not in arrays})
    arrays["network"] = np.frombuffer(parcel.network, np.uint8)
    label = _Label(parcel.release, parcel.epoch, values, parcel.profile)
    record = TypeAdapter(_Label).dump_json(label).decode()
    with staged(path) as partial:
        save_file(arrays, partial, {"plat": record, "checksum": _checksum(record, arrays)})


def read_parcel(path: Path) -> Parcel:
    try:
        with safe_open(path, "numpy") as file:
            record, checksum = file.metadata()["plat"], file.metadata()["checksum"]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if len(record) > LONGEST_RECORD or checksum != _checksum(record, arrays):
            raise ValueError("its checksum is wrong")
        content = from_json(record, allow_inf_nan=False)
        if (
            max(content["format"] - _Label.format, content["release"]["format"] - Release.format)
            > 0
        ):
            raise PlatError(f"{path}: written by a newer plat. Upgrade plat to open it.")
        label = TypeAdapter(_Label).validate_python(content)
        network = arrays.pop("network").tobytes()
        calibration = _calibration(arrays, label.calibration)
        if not label.release.history or label.epoch.setting.exposure_s < 0:
            raise ValueError("its record is impossible")
    except OSError as error:
        raise PlatError(f"{path}: not a readable file. Check the path.") from error
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise unusable(path) from error
    return Parcel(label.release, label.epoch, calibration, network, label.profile)


def unusable(path: Path) -> PlatError:
    return PlatError(f"{path}: damaged, or not a release. Make it again with `plat models export`.")


def _checksum(record: str, arrays: dict[str, Pixels]) -> str:
    hashes = (f"{name}{pixels_id(array)}".encode() for name, array in sorted(arrays.items()))
    return content_id(record.encode(), *hashes)


def _calibration(arrays: dict[str, Pixels], values: dict[str, Any]) -> Calibration:
    """A checksum finds accidents only, so check all that later code relies on."""
    types = get_type_hints(Calibration)
    if set(arrays) != {name for name, kind in types.items() if kind == Pixels}:
        raise ValueError("it has the wrong arrays")
    parts = {name: TypeAdapter(types[name]).validate_python(v) for name, v in values.items()}
    parts.update(arrays)
    found = Calibration(**parts)
    rows, columns = shape = found.master_adu.shape
    maps = found.master_adu, found.variance_adu2, found.master_variance_adu2
    hot = found.hot_indices
    if not (
        all(m.shape == shape and m.dtype == np.float32 and np.isfinite(m).all() for m in maps)
        and found.variance_adu2.min() > 0
        and found.master_variance_adu2.min() >= 0
        and (found.defects.shape, found.defects.dtype) == (shape, np.uint8)
        and (hot.ndim, hot.dtype.kind) == (1, "i")
        and np.all((hot >= 0) & (hot < rows * columns))
        and found.gains
        and all(
            0 < gain.e_per_adu < np.inf
            and 0 <= at.top < at.bottom <= rows
            and 0 <= at.left < at.right <= columns
            for at, gain in found.gains
        )
        and found.dark_count > 0
        and found.white_level_adu > 0
        and (found.cfa is None or (len(found.cfa) == period_of(found.cfa) ** 2 > 1))
        and set(found.cfa or "") <= set("RGB")
    ):
        raise ValueError("its calibration is impossible")
    return found
