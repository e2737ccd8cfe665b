import json
from dataclasses import fields

import pytest

from normlang_runtime.model.mmdit import MMDiTConfig
from normlang_runtime.opensora.dcae import DCAEConfig


@pytest.fixture(scope="session")
def reference(shared):
    """Tensors that Open-Sora's own code computed, with miniatures of its two checkpoints."""
    return shared / "opensora"


@pytest.fixture(scope="session")
def miniature(reference):
    """The settings of the two miniatures, as the `backbone` and `codec` of a model."""

    def read(name, config):
        values = json.loads((reference / f"{name}_tiny_config.json").read_text())
        return {field.name: values[field.name] for field in fields(config) if field.name in values}

    return {"backbone": read("mmdit", MMDiTConfig), "codec": read("dcae", DCAEConfig)}
