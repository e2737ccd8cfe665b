"""`normlang sample`."""

import math
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import click

from normlang.analysis.load import load, override
from normlang.analysis.modules import is_let
from normlang.analysis.rules import RuleSet
from normlang.cli.options import at_option, ego_option, format_option, load_rules, scene_option, set_option
from normlang.cli.watch import rerun_on_save


def _swaps(_context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]) -> dict[int, str]:
    swaps: dict[int, str] = {}
    for text in texts:
        if not (match := re.fullmatch(r"([0-9]{1,9}):(.+)", text)):
            raise click.BadParameter(f"expected STEP:RULES, such as 5:other.norm, not {text!r}")
        if swaps.setdefault(int(match[1]), match[2]) != match[2]:
            raise click.BadParameter(f"step {match[1]} is given two files")
    return swaps


def _window(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = sorted(map(float, re.split("[:,]", text)))
    except ValueError:
        raise click.BadParameter(f"expected LOW:HIGH, such as 0.05:0.8, not {text!r}") from None
    return low, high


def _finite(_context: click.Context, _parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number")
    return value


def _swapped(path: str, overrides: dict[str, str]) -> RuleSet:
    """A file of `--swap-at` takes the `--set` values that it has a `let` for."""
    rules = load(path)
    names = rules.project.root.names if rules.project else {}
    return override(rules, {name: value for name, value in overrides.items() if is_let(names.get(name))})


@click.command("sample")
@click.argument("rule_file", metavar="RULES")
@scene_option
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", default="out", help="For the files.  [default: out]"
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Of the noise.  [default: 0]")
@click.option("--samples", type=click.IntRange(1, 4096), default=1, metavar="N", help="Plans per scene.  [default: 1]")
@click.option("--steps", type=click.IntRange(1, 10_000), metavar="N", help="Denoising steps; by default the model's.")
@click.option("--model", metavar="DIR", help="A trained model in place of the packaged one.")
@click.option("--no-video", is_flag=True, help="Sample the plan alone.")
@click.option("--watch", is_flag=True, help="Apply each save of the rules at once, and sample again when idle.")
@click.option("--swap-at", multiple=True, metavar="STEP:RULES", callback=_swaps, help="Other rules from a step on.")
@click.option(
    "--method", type=click.Choice(["priority", "paper", "sum", "none"]), default="priority", help="[default: priority]"
)
@click.option("--order", type=click.Choice(["plan-first", "joint"]), help="Of plan and video; by default the model's.")
@click.option("--cfg", type=float, callback=_finite, help="Classifier-free guidance scale; by default the model's.")
@click.option("--lambda", "strength", type=float, help="The step size of the paper and sum methods.")
@click.option("--window", metavar="LOW:HIGH", callback=_window, help="The noise levels, from 0 to 1, that are guided.")
@click.option("--clip", type=float, help="Their longest correction, in the model's velocities; inf for no limit.")
@set_option
@at_option
@ego_option
@format_option
def command(
    rule_file: str,
    source: str,
    out: Path,
    watch: bool,
    swap_at: dict[int, str],
    overrides: dict[str, str],
    at: float | None,
    ego: str | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Sample the world model under the rules.

    Writes plan.csv, unguided.csv, plan.svg, report.json, report.html, video.mp4 and unguided.mp4. Exits with 1 if a
    rule of the top level is broken. Given a folder of scenes, prints one line of JSON for each.
    """
    if settings["method"] not in ("paper", "sum") and (settings["strength"], settings["clip"]) != (None, None):
        warnings.warn("--lambda and --clip act only with --method paper or sum", stacklevel=1)
    settings["video"] = not settings.pop("no_video")
    rules = load_rules(rule_file, overrides)
    swaps = {step: _swapped(path, overrides) for step, path in swap_at.items()}

    from normlang.cli.folders import print_lines, scenes_in
    from normlang.report import documents, tables, terminal
    from normlang.scene.scene import Scene
    from normlang_runtime.commands.sample_job import Job
    from normlang_runtime.processes import Processes

    processes = Processes()
    if sources := scenes_in(source):
        if watch:
            raise click.UsageError("--watch takes one scene, not a folder of them")
        lines = Job.of(processes.device, swaps, **settings).lines(rules, sources, out, processes, at=at, ego=ego)
        sys.exit(print_lines(lines) if processes.is_main else max(line.status for line in lines))
    if not processes.is_main:
        return
    scene = Scene.load(source, at=at, ego=ego)
    job = Job.of(processes.device, swaps, **settings)
    guide = job.guide(rules, scene)

    def run(*_: object) -> int:
        with terminal.progress() as progress:
            outcome = job.run(guide, out, progress)
        if output_format == "json":
            click.echo(documents.dumps(documents.sampled(outcome, job.settings)))
        else:
            terminal.show(*tables.sampled(outcome))
            terminal.conclude(outcome, out)
        return int(outcome.top_level_broken)

    sys.exit(rerun_on_save(run, rule_file, overrides, on_save=guide.swap) if watch else run())
