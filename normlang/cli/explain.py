"""`normlang explain`."""

import re
from pathlib import Path

import click

from normlang.analysis.lint.codes import codes
from normlang.analysis.load import load
from normlang.analysis.rules import RuleSet
from normlang.cli.options import set_option
from normlang.errors import InputError
from normlang.syntax.diagnostics import printable


@click.command("explain")
@click.argument("subject", metavar="[RULES | CODE]", required=False)
@click.option("--latex", is_flag=True, help="Print only LaTeX, to paste into a paper.")
@set_option
def command(subject: str | None, latex: bool, overrides: dict[str, str]) -> None:
    """Print each rule's energy as a formula, or say what a lint code means.

    With no argument, list the codes.
    """
    by_name = {key.lower(): code for code in codes().values() for key in (code.code, code.name)}
    if subject is None:
        click.echo("\n".join(f"{code.code} {code.name}" for code in codes().values()))
    elif subject.lower() in by_name and not Path(subject).is_file():
        click.echo(by_name[subject.lower()].explanation())
    elif re.fullmatch(r"[A-Za-z]\d+", subject) and not Path(subject).is_file():
        raise InputError(f"there is no lint code {subject}; `normlang explain` lists them")
    else:
        rules = load(subject, overrides)
        if not rules.rules:
            raise InputError(f"{subject} has no rules to explain")
        click.echo("\n".join(map(printable, _latex(rules) if latex else _text(rules))))


def _text(rules: RuleSet) -> list[str]:
    from normlang.analysis.formulas import LEGEND, energy, margin
    from normlang.analysis.notation import as_latex, as_text

    lines = []
    for rule in rules.ranked:
        lines.append(f"{rule.name}  ({rule.text})")
        if not rule.objective:
            lines.append(f"  margin = {as_text(margin(rule))}")
        formula = energy(rule)
        lines += [f"  energy = {as_text(formula)}", f"  LaTeX:   {as_latex(formula)}", ""]
    return [*lines, *LEGEND.splitlines()]


def _latex(rules: RuleSet) -> list[str]:
    from normlang.analysis.formulas import energy
    from normlang.analysis.notation import as_latex

    names = {rule.name: rule.name.replace("_", r"\_") for rule in rules.rules}
    return [rf"\[ E_\mathrm{{{names[rule.name]}}} = {as_latex(energy(rule))} \]" for rule in rules.ranked]
