"""Reading and writing safetensors files, strictly and atomically."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from normlang.errors import InputError
from normlang.files import atomic


def read_tensors(path: Path, skipped: tuple[str, ...] = ()) -> dict[str, Tensor]:
    """The tensors whose names start with none of `skipped`. They are read from disk only as they are used."""
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in file.keys() if not name.startswith(skipped)}  # noqa: SIM118


def read_metadata(path: Path) -> dict[str, str]:
    with _opened(path) as file:
        return file.metadata() or {}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    try:
        with atomic(path) as draft:
            draft.touch()
            mode = draft.stat().st_mode
            save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, draft, metadata)
            draft.chmod(mode)  # safetensors leaves the file readable by its owner alone
    except SafetensorError as error:
        raise InputError(f"{path}: cannot be written ({error})") from None


def shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


def check_shapes(path: Path, found: Mapping[str, Sequence[int]], expected: Mapping[str, Sequence[int]]) -> None:
    """The file at `path` has exactly the expected tensors."""
    faults = [f"{name} is missing" for name in expected if name not in found]
    for name, shape in found.items():
        if name not in expected:
            faults.append(f"{name} is unexpected")
        elif list(shape) != list(expected[name]):
            faults.append(f"{name} has shape {list(shape)}, not {list(expected[name])}")
    if faults:
        more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        raise InputError(f"{path}: does not match the model's configuration: {faults[0]}{more}")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safe_open(path, framework="pt") as file:
            yield file
    except SafetensorError as error:
        raise InputError(f"{path}: truncated, or not a safetensors file ({error})") from None
