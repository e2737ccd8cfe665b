"""A rectified-flow world model that generates a plan and its video, and the sampler that steers it by rules.

Names load on first use, so that listing the commands does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from normlang_runtime.model.world_model import WorldModel as WorldModel
    from normlang_runtime.sampling import Result as Result
    from normlang_runtime.sampling import sample as sample

_HOMES = {"WorldModel": "model.world_model", "Result": "sampling", "sample": "sampling"}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
