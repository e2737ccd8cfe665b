import re
from pathlib import Path


def test_the_examples_run_in_order():
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["guide"].rules.source.endswith("highway.norm")
