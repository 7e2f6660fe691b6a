"""A network's weights file: a NumPy archive of ONNX graphs and their tensors.

The graphs hold no weights of their own, so each matrix is stored once, as int8 with a scale for
each output. The CPU's graph multiplies by it as it is; the GPU's gets it as floats.
"""

import hashlib
import json
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.errors import WeightsError

MODELS_DIRECTORY = Path(__file__).resolve().parents[1] / "models"
VERSIONS = {"multilevel": (1,), "objects": (1, 2)}
"""From version 2, the objects model also says how far each object reaches."""
MAX_BYTES = 2**31


@dataclass(frozen=True)
class Weights:
    """What a weights file holds."""

    config: dict[str, Any]
    graphs: dict[str, bytes]
    """Serialised ONNX, by names such as coarse.float and coarse.int8."""
    inputs: dict[str, list[str]]
    """The tensors that each graph needs."""
    tensors: dict[str, Array]
    """By torch's names. A quantised matrix NAME is NAME.int8, transposed, and NAME.scale."""
    model_type: str = "multilevel"
    """What `saliency train` calls the model."""
    version: int = 1

    def get_tensor(self, name: str) -> Array:
        """Return a tensor, as floats if `name` is that of a quantised matrix."""
        if name in self.tensors:
            return self.tensors[name]
        matrix = (self.tensors[f"{name}.int8"] * self.tensors[f"{name}.scale"]).T
        return np.ascontiguousarray(matrix)

    @cached_property
    def digest(self) -> str:
        """A name for these very weights."""
        digest = hashlib.sha256()
        for tensor in self.tensors.values():
            digest.update(tensor.tobytes())
        return digest.hexdigest()[:16]

    def write(self, path: Path) -> None:
        """Write the file."""
        manifest = {
            "format": f"saliency-{self.model_type}",
            "version": self.version,
            "recipe": self.config,
            "inputs": self.inputs,
        }
        entries: dict[str, Any] = {"manifest": np.frombuffer(json.dumps(manifest).encode(), "u1")}
        entries |= {f"graph/{n}": np.frombuffer(graph, "u1") for n, graph in self.graphs.items()}
        entries |= {f"tensor/{name}": tensor for name, tensor in self.tensors.items()}
        with path.open("wb") as file:
            np.savez_compressed(file, **entries)


def resolve_weights_path(weights: str, default: str) -> Path:
    """Return the file that a `weights` setting names: a path, shipped:NAME, or nothing."""
    if weights and not weights.startswith("shipped:"):
        return Path(weights).expanduser()
    return MODELS_DIRECTORY / (weights.removeprefix("shipped:") or default)


def read_weights(path: Path, model_type: str = "multilevel") -> Weights:
    """Read a weights file of a `model_type`, or raise WeightsError that names it and the cause."""
    try:
        entries = _entries(path, model_type)
        manifest = json.loads(entries.pop("manifest").tobytes())
        if (
            other := manifest["format"].removeprefix("saliency-")
        ) in VERSIONS and other != model_type:
            raise WeightsError(f"{path}: holds weights of the {other} model; set model to {other}")
        version = manifest["version"]
        if manifest["format"] != f"saliency-{model_type}" or version not in VERSIONS[model_type]:
            known = f"saliency-{model_type} version {' or '.join(map(str, VERSIONS[model_type]))}"
            raise WeightsError(
                f"{path}: holds {manifest['format']} version {version}; this release reads {known}"
            )
        graphs = {name: entries.pop(f"graph/{name}").tobytes() for name in manifest["inputs"]}
        tensors = {name.removeprefix("tensor/"): tensor for name, tensor in entries.items()}
        return Weights(manifest["recipe"], graphs, manifest["inputs"], tensors, model_type, version)
    except OSError as error:
        raise WeightsError(f"{path}: {error.strerror or error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise WeightsError(f"{path}: truncated or damaged ({error})") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        message = f"{path}: an archive, but not of {model_type} weights ({error})"
        raise WeightsError(message) from error


def _entries(path: Path, kind: str) -> dict[str, Array]:
    with path.open("rb") as file:
        if not b"PK".startswith(file.read(2)):
            raise WeightsError(f"{path}: not a weights file from 'saliency train {kind}'")
        file.seek(0)
        with np.load(file, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                raise WeightsError(f"{path}: unpacks to more than {MAX_BYTES:,} bytes")
            return {name: np.asarray(archive[name]) for name in archive.files}
