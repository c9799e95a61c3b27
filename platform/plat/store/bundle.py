"""A dataclass of images and small values, kept in a folder that is named by its content."""

from dataclasses import dataclass, fields
from typing import Any, get_type_hints

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_json

from plat.sensor.frame import Pixels
from plat.sensor.robust import in_threads
from plat.store.arrays import StoredArray, damaged, write_array
from plat.store.files import Location, adapter_of, content_id, read_record, write_record

RECORD = "record.json"


@dataclass(frozen=True)
class Contents:
    """Written last, so a folder without it holds nothing."""

    images: dict[str, str]  # the hash of each
    values: dict[str, Any]
    format: int = 1

    @property
    def id(self) -> str:
        return content_id(to_json([self.images, self.values]))


def pixels_id(pixels: Pixels) -> str:
    layout = f"{pixels.dtype.name}{pixels.shape}".encode()
    return content_id(layout, np.ascontiguousarray(pixels).view(np.uint8).data)


def write_bundle(parent: Location, bundle: Any) -> str:
    images, values = {}, {}
    for field in fields(bundle):
        value = getattr(bundle, field.name)
        if not isinstance(value, np.ndarray):
            values[field.name] = _adapter(type(bundle), field.name).dump_python(value, mode="json")
        elif value.ndim == 1:
            values[field.name] = value.tolist()
        else:
            images[field.name] = value
    hashes = in_threads(pixels_id, list(images.values()), spare=2)
    contents = Contents(dict(zip(images, hashes, strict=True)), values)
    folder = parent / contents.id
    in_threads(lambda name: write_array(folder / name, images[name]), list(images), spare=2)
    write_record(folder / RECORD, contents)
    return contents.id


def read_bundle[Bundle](folder: Location, kind: type[Bundle]) -> Bundle:
    if not (folder / RECORD).exists():
        raise damaged(folder)
    contents = read_record(folder / RECORD, Contents)
    if contents.id != folder.name:
        raise damaged(folder)

    def read(name: str) -> tuple[str, Any]:
        if pixels_id(image := StoredArray(folder / name)[:]) != contents.images[name]:
            raise damaged(folder / name)
        return name, image

    parts = dict(in_threads(read, list(contents.images)))
    for name, value in contents.values.items():
        indices = get_type_hints(kind)[name] == Pixels
        parts[name] = (
            np.array(value, np.intp) if indices else _adapter(kind, name).validate_python(value)
        )
    return kind(**parts)


def _adapter(kind: type, name: str) -> TypeAdapter:
    return adapter_of(get_type_hints(kind)[name])
