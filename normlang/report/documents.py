"""The JSON that `check`, `sample` and `dry-run` print. Infinities and NaN, which JSON lacks, are null."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from normlang.energy.trace import Trace
from normlang.energy.verdicts import Verdict
from normlang.report.findings import Findings
from normlang.report.outcome import Comparison, Outcome, Reign
from normlang.report.traces import truth

Document = dict[str, Any]


def dumps(document: Document, *, indent: int | None = None) -> str:
    return json.dumps(_finite(document), indent=indent, allow_nan=False)


def checked(
    scene: str, samples: Sequence[str], verdicts: Sequence[Mapping[str, Verdict]], traces: Sequence[Trace]
) -> Document:
    """`samples` are the plans' names in their file, which are usually numbers. There is a trace for each, or none."""
    plans: list[Document] = [
        {"sample": int(name) if re.fullmatch("[0-9]{1,15}", name) else name, "rules": _rules(found)}
        for name, found in zip(samples, verdicts, strict=True)
    ]
    for plan, trace in zip(plans, traces, strict=False):
        plan["trace"] = {"times": trace.times, "rows": [vars(row) | {"holds": truth(row)} for row in trace.rows]}
    return {"scene": scene, "plans": plans}


def sampled(outcome: Outcome, settings: Mapping[str, object]) -> Document:
    return {
        "scene": outcome.plans[0].scene.name,
        "settings": dict(settings),
        "plans": [{"sample": i} | _compared(plan) for i, plan in enumerate(outcome.plans)],
        "governed": [_reign(reign) for reign in outcome.reigns],
        "notes": outcome.notes,
    }


def rehearsed(outcome: Outcome) -> Document:
    plans = [
        {"sample": i, "trajectory": plan.label, "scene": plan.scene.name} | _compared(plan)
        for i, plan in enumerate(outcome.plans)
    ]
    return {"plans": plans, **asdict(Findings.of(outcome)), "notes": outcome.notes}


def _rules(verdicts: Mapping[str, Verdict]) -> list[Document]:
    return [vars(verdict) for verdict in verdicts.values()]


def _compared(plan: Comparison) -> Document:
    return {
        "rules": _rules(plan.guided.verdicts),
        "unguided": _rules(plan.unguided.verdicts),
        "origin": plan.origin,
        "steps": [asdict(step) for step in plan.steps],
    }


def _reign(reign: Reign) -> Document:
    rules = reign.rules
    return {
        "first_step": reign.first,
        "last_step": reign.last,
        "source": rules.source,
        "set": dict(rules.overrides),
        "levels": rules.levels,
        "rules": [{"name": rule.name, "level": rule.level, "text": rule.text} for rule in rules.rules],
    }


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
