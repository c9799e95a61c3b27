"""Where each stored thing lives. Everything but the manifests is immutable and named by hash."""

from collections.abc import Sequence
from dataclasses import dataclass

from plat.errors import UsageError
from plat.sensor.calibration import Calibration
from plat.sensor.flat import Flat
from plat.sensor.frame import Pixels
from plat.sensor.stack import Run
from plat.store.arrays import StoredArray, damaged, write_array
from plat.store.bundle import pixels_id, read_bundle, write_bundle
from plat.store.files import Location, content_id, read_record, write_record, write_whole
from plat.store.library import Corpus, Library


@dataclass(frozen=True)
class Store:
    root: Location

    def cameras(self) -> list[str]:
        return self._names("cameras")

    def library(self, camera: str) -> Library:
        """An unknown camera has an empty one."""
        path = self.root / "cameras" / f"{camera}.json"
        return read_record(path, Library) if path.exists() else Library()

    def commit(self, camera: str, library: Library) -> None:
        write_record(self.root / "cameras" / f"{camera}.json", library)

    def frame(self, frame_id: str) -> StoredArray:
        return StoredArray(self.root / "frames" / frame_id)

    def put_frame(self, pixels: Pixels, frame_id: str | None = None) -> str:
        frame_id = frame_id or pixels_id(pixels)
        write_array(self.root / "frames" / frame_id, pixels)
        return frame_id

    def calibration(self, calibration_id: str) -> Calibration:
        return read_bundle(self.root / "calibrations" / calibration_id, Calibration)

    def put_calibration(self, calibration: Calibration) -> str:
        return write_bundle(self.root / "calibrations", calibration)

    def flat(self, flat_id: str) -> Flat:
        return read_bundle(self.root / "flats" / flat_id, Flat)

    def put_flat(self, flat: Flat) -> str:
        return write_bundle(self.root / "flats", flat)

    def run(self, run_id: str) -> Run:
        return read_bundle(self.root / "runs" / run_id, Run)

    def put_run(self, run: Run) -> str:
        return write_bundle(self.root / "runs", run)

    def network(self, network_id: str) -> bytes:
        path = self.root / "networks" / f"{network_id}.safetensors"
        if not path.exists() or content_id(weights := path.read_bytes()) != network_id:
            raise damaged(path)
        return weights

    def put_network(self, weights: bytes) -> str:
        network_id = content_id(weights)
        write_whole(self.root / "networks" / f"{network_id}.safetensors", weights)
        return network_id

    def corpora(self) -> list[str]:
        return self._names("corpora")

    def corpus(self, name: str) -> list[StoredArray]:
        return [self.frame(frame_id) for frame_id in self.corpus_ids(name)]

    def corpus_ids(self, name: str) -> tuple[str, ...]:
        if name not in (known := self.corpora()):
            raise UsageError(
                f"{name}: no such corpus. The workspace has {', '.join(known) or 'none'}.\n"
                f"Make it with `plat ingest IMAGES --corpus {name}`."
            )
        return read_record(self.root / "corpora" / f"{name}.json", Corpus).images

    def commit_corpus(self, name: str, images: Sequence[str]) -> None:
        write_record(self.root / "corpora" / f"{name}.json", Corpus(tuple(sorted(set(images)))))

    def _names(self, folder: str) -> list[str]:
        return sorted(path.stem for path in (self.root / folder).glob("*.json"))
