"""A converted backbone, as a folder in the cache: OpenVINO's two files, and a note of their precision and checksum."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from xxhash import xxh3_64_hexdigest

from photoviews.featurestore.backbones.agreement import Outputs, in_batches
from photoviews.featurestore.backbones.openvino_runtime import ov
from photoviews.featurestore.files import write_whole


class ConversionError(Exception):
    pass


@dataclass(frozen=True)
class Graph:
    folder: Path
    precision: str  # float32, bfloat16 or int8

    @property
    def layers_file(self) -> Path:
        return self.folder / "graph.xml"

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if folder.exists():
            with suppress(OSError, ValueError, KeyError):
                facts = json.loads((folder / "graph.json").read_bytes())
                if facts["checksum"] == _checksum(folder):
                    return cls(folder, facts["precision"])
            shutil.rmtree(folder, ignore_errors=True)  # a damaged graph would put wrong rows in the store
        return None

    def move_to(self, folder: Path) -> None:
        facts = {"precision": self.precision, "checksum": _checksum(self.folder)}
        write_whole(self.folder / "graph.json", json.dumps(facts))
        with suppress(OSError):  # another process may have got there first
            self.folder.rename(folder)

    def compile(self, threads: int) -> ov.CompiledModel:
        settings = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        floats = "bf16" if self.precision == "bfloat16" else "f32"
        return ov.Core().compile_model(self.layers_file, "CPU", settings | {"INFERENCE_PRECISION_HINT": floats})


def infer(request: ov.InferRequest, pixels: np.ndarray) -> Outputs:
    size = request.model_inputs[0].shape[0]
    return in_batches(lambda batch: request.infer([batch], share_inputs=True).to_tuple(), pixels, size)


def _checksum(folder: Path) -> list[str]:
    return [xxh3_64_hexdigest(np.memmap(folder / name, mode="r").data) for name in ("graph.xml", "graph.bin")]
