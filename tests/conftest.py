import os
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the suite runs one process per core


@pytest.fixture(scope="session")
def shared():
    """The folder of recorded data and reference tensors, which is not part of the project."""
    folder = Path(os.environ.get("NORMLANG_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no shared data at {folder}; set NORMLANG_SHARED")
    return folder
