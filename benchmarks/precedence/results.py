"""What one method did on one case, and the folder that keeps such rows."""

import json
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.precedence.batch import Batch
from benchmarks.precedence.judge import Judgement, judge
from benchmarks.precedence.methods import METHODS, Settings
from benchmarks.precedence.promises import broken, trials
from benchmarks.precedence.witness import in_lane
from normlang.files import write_text


@dataclass(frozen=True)
class Row:
    name: str
    family: str
    verdict: Judgement
    admitted: list[str]
    """The levels that normlang's own check calls broken."""
    distance: float
    """Mean metres from the unguided plan."""
    seconds: float
    """The case's share of its batch's CPU time."""
    gentle_stop: float | None
    shortfall: float | None
    """How far short of where it had to stop the plan ends, if the unguided plan goes past that."""
    braked_impact: float | None
    """In a case with no solution, the impact speed under full braking."""
    promises: dict[str, bool] = field(default_factory=dict)


def measure(method: str, batch: Batch, settings: Settings) -> list[Row]:
    batch.guide().check(batch.unguided)  # work that depends only on the scenes is not charged to the first method
    start = time.process_time()
    plans = METHODS[method](batch, settings)
    seconds = (time.process_time() - start) / len(plans)
    checked = batch.guide().check(plans)
    promises = trials(batch, checked) if method == "priority" else [{} for _ in checked]
    distances = (plans - batch.unguided)[..., :2].norm(dim=-1).mean(-1).tolist()
    rows = []
    for index, case in enumerate(batch.cases):
        verdict, shortfall = judge(case, plans[index].numpy()), None
        if case.stop_within is not None and judge(case, batch.unguided[index].numpy()).progress > case.stop_within:
            shortfall = case.stop_within - verdict.progress
        braked = judge(case, in_lane(case, [-float("inf")])[0]).impact_speed if case.witness is None else None
        facts = broken(checked[index]), distances[index], seconds, case.gentle_stop, shortfall, braked
        rows.append(Row(case.scene.name, case.family, verdict, *facts, promises[index]))
    return rows


def save(folder: Path, method: str, rows: list[Row]) -> None:
    """One file for each method and family, so that any of them can be run again alone."""
    families = defaultdict(list)
    for row in rows:
        families[row.family].append(asdict(row))
    for family, own in families.items():
        write_text(folder / method / f"{family}.json", json.dumps(own))


def load(folder: Path) -> dict[str, list[Row]]:
    stored = {
        method: [row for file in sorted(folder.glob(f"{method}/*.json")) for row in json.loads(file.read_text())]
        for method in METHODS
    }
    return {
        method: [Row(**row | {"verdict": Judgement(**row["verdict"])}) for row in rows]
        for method, rows in stored.items()
        if rows
    }
