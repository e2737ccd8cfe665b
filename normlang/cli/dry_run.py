"""`normlang dry-run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from normlang.analysis.rules import RuleSet
from normlang.cli.options import at_option, ego_option, format_option, load_rules, set_option
from normlang.cli.watch import rerun_on_save
from normlang.files import write_text

if TYPE_CHECKING:
    from normlang.report.outcome import Outcome
    from normlang.scene.scene import Scene

_DT, _HORIZON = 0.1, 40
_STEPS = 2
"""With no model to pull a plan back, a few guided steps show who pushes against whom; settling does the rest."""


@click.command("dry-run")
@click.argument("rule_file", metavar="RULES")
@click.option("--scene", "source", metavar="SCENE", help="Drive through this scene in place of the synthetic ones.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Write report.html and report.json here.")
@click.option("--watch", is_flag=True, help="Run again at every save of the rules.")
@set_option
@at_option
@ego_option
@format_option
def command(
    rule_file: str,
    source: str | None,
    out: Path | None,
    watch: bool,
    overrides: dict[str, str],
    at: float | None,
    ego: str | None,
    output_format: str,
) -> None:
    """Judge and steer synthetic trajectories, with no model.

    Exits with 1 if a rule of the top level is still broken after steering.
    """
    if source is None and (at is not None or ego is not None):
        raise click.UsageError("--at and --ego choose within a recording, so they need --scene")
    rules = load_rules(rule_file, overrides)

    from normlang.report import documents, page, tables, terminal
    from normlang.scene.scene import Scene

    scene = None if source is None else Scene.load(source, at=at, ego=ego)

    def job(rules: RuleSet) -> int:
        outcome = rehearse(rules, scene)
        document = documents.rehearsed(outcome)
        if out:
            write_text(out / "report.html", page.rehearsed(outcome))
            write_text(out / "report.json", documents.dumps(document, indent=1) + "\n")
        if output_format == "json":
            click.echo(documents.dumps(document))
        else:
            terminal.show(*tables.rehearsed(outcome))
            terminal.conclude(outcome, out)
        return int(outcome.top_level_broken)

    sys.exit(rerun_on_save(job, rule_file, overrides) if watch else job(rules))


def rehearse(rules: RuleSet, scene: "Scene | None") -> "Outcome":
    """Steer every synthetic trajectory in one call of `solve`."""
    import numpy as np
    import torch

    from normlang.guide.guide import Guide
    from normlang.guide.layout import Layout
    from normlang.guide.solve import solve
    from normlang.guide.steering import Step
    from normlang.report.outcome import Outcome
    from normlang.scene.synthetic import STYLES, situations, trajectory

    cases = {name: (scene, style) for name, style in STYLES.items()} if scene else situations(rules)
    guide = Guide(rules, scene or [own for own, _ in cases.values()], Layout(dt=_DT))
    start = torch.from_numpy(np.stack([trajectory(*case, _DT, _HORIZON) for case in cases.values()]))

    def run(step: Step) -> torch.Tensor:
        plans = start
        for _ in range(_STEPS):
            plans = step(plans)
        return plans

    return Outcome.of(solve(run, guide), guide, list(cases))
