"""Time and peak memory of `check` on a folder, as the number of scenes grows."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.timing import NORMLANG, duration, process
from benchmarks.speed.workloads import plans_in, town
from normlang import Scene
from normlang.scene.plans import write_plans


def tables() -> Iterator[str]:
    content = town(agents=4, blocks=1)
    yield "\n| Scenes | Time | Peak memory |\n|---|---|---|"
    with TemporaryDirectory() as name:
        folder, plan = Path(name, "scenes"), Path(name, "plan.csv")
        folder.mkdir()
        write_plans(plan, plans_in(Scene.from_dict(content), 1).numpy(), 0.1)
        for count in (100, 10_000):
            for index in range(count):
                (folder / f"{index}.yaml").write_text(json.dumps(content))
            cpu, memory = process([NORMLANG, "check", "urban", "--scene", folder, "--plan", plan])
            yield f"| {count:,} | {duration(cpu)} | {memory:.0f} MB |"
