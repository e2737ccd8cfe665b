"""`normlang check`."""

import sys
from pathlib import Path

import click

from normlang.cli.options import at_option, ego_option, format_option, load_rules, scene_option, set_option
from normlang.errors import InputError
from normlang.syntax.diagnostics import listing


@click.command("check")
@click.argument("rule_file", metavar="RULES")
@scene_option
@click.option("--plan", type=click.Path(path_type=Path), help="A CSV of plans. By default, what the ego really did.")
@click.option("--trace", metavar="RULE", help="Also show each part of this rule over time.")
@set_option
@at_option
@ego_option
@format_option
def command(
    rule_file: str,
    source: str,
    plan: Path | None,
    trace: str | None,
    overrides: dict[str, str],
    at: float | None,
    ego: str | None,
    output_format: str,
) -> None:
    """Judge a plan, or the recorded one, and change nothing.

    Exits with 1 if a rule is broken. Given a folder of scenes, prints one line of JSON for each.
    """
    rules = load_rules(rule_file, overrides)
    names = [rule.name for rule in rules.rules]
    if trace is not None and trace not in names:
        raise InputError(f"{rule_file} has no rule `{trace}` to trace; it has {listing(names)}")

    from normlang.cli.folders import print_lines, scenes_in
    from normlang.cli.judging import Judge
    from normlang.report import documents, terminal
    from normlang.scene.plans import read_samples

    judge = Judge(rules, read_samples(plan) if plan else None, trace, at, ego)
    if sources := scenes_in(source):
        sys.exit(print_lines(judge.lines(sources)))
    judgement = judge.one(source)
    if output_format == "json":
        click.echo(documents.dumps(judgement.document()))
    else:
        terminal.show(*judgement.tables())
    sys.exit(int(judgement.broken))
