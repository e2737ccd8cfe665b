"""`normlang lint`."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from normlang.analysis.checker import Checker
from normlang.analysis.lint import lint
from normlang.analysis.lint.codes import codes
from normlang.analysis.load import locate
from normlang.analysis.modules import Project
from normlang.cli.options import set_option
from normlang.cli.rule_files import RuleFiles, paths_argument, stdin_option
from normlang.syntax.diagnostics import Diagnostic, in_order


def _prefixes(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    prefixes = [prefix.strip().upper() for value in values for prefix in value.split(",") if prefix.strip()]
    for prefix in prefixes:
        if not any(code.startswith(prefix) for code in codes()):
            raise click.BadParameter(f"no code starts with {prefix!r}; `normlang explain` lists them")
    return prefixes


def _full(findings: list[Diagnostic]) -> str:
    def coloured(finding: Diagnostic) -> str:
        colour = "red" if finding.severity == "error" else "yellow"
        return finding.full(lambda carets: click.style(carets, fg=colour, bold=True))

    return "\n\n".join(map(Diagnostic.full if os.environ.get("NO_COLOR") else coloured, findings))


def _json(findings: list[Diagnostic]) -> str:
    def record(finding: Diagnostic) -> dict[str, object]:
        span = finding.span
        end_line, end_column = span.source.position(span.end)
        place = {
            "path": span.source.name,
            "line": span.line,
            "column": span.column,
            "end_line": end_line,
            "end_column": end_column,
        }
        advice = {"help": finding.help or None, "repairs": finding.repairs}
        return {"code": finding.code, "severity": finding.severity, "message": finding.message} | place | advice

    return json.dumps(list(map(record, findings)), indent=2)


def _github(findings: list[Diagnostic]) -> str:
    def escape(text: str, special: str) -> str:
        return "".join(f"%{ord(char):02X}" if char in special or char < " " else char for char in text)

    def annotation(finding: Diagnostic) -> str:
        span, text = finding.span, f"{finding.message}\n{finding.help}".strip()
        place = f"file={escape(span.source.name, '%:,')},line={span.line},col={span.column}"
        return f"::{finding.severity} {place},title={finding.code}::{escape(text, '%')}"

    return "\n".join(map(annotation, findings))


_FORMATS: dict[str, Callable[[list[Diagnostic]], str]] = {
    "full": _full,
    "concise": lambda findings: "\n".join(map(Diagnostic.concise, findings)),
    "json": _json,
    "github": _github,
}


def _roots(projects: list[Project]) -> list[Project]:
    """A file that another uses is judged there, where it has that file's levels and `let`s."""
    paths = {project: [os.path.realpath(source.name) for source in project.modules] for project in projects}
    used = {path for project, (_, *below) in paths.items() if not project.root.incomplete for path in below}
    return [project for project in projects if paths[project][0] not in used]


@click.command("lint")
@paths_argument
@click.option("--output-format", type=click.Choice(list(_FORMATS)), default="full", show_default=True)
@click.option(
    "--select", multiple=True, metavar="CODES", callback=_prefixes, help="Only these warnings, such as W3,W101."
)
@click.option("--ignore", multiple=True, metavar="CODES", callback=_prefixes, help="Not these warnings.")
@click.option("--exit-zero", is_flag=True, help="Exit with status 0 even if there are findings.")
@set_option
@stdin_option
def command(
    paths: tuple[Path, ...],
    output_format: str,
    select: list[str],
    ignore: list[str],
    exit_zero: bool,
    overrides: dict[str, str],
    stdin_filename: str,
) -> None:
    """Find mistakes in rule files, without running anything.

    Each PATH is a file, a folder, or - for standard input; the default is the current folder.
    """
    files = RuleFiles([path if path.exists() else locate(path) for path in paths], stdin_filename)
    projects = [Project(source) for _, source in files]
    findings = in_order(f for project in _roots(projects) for f in lint(Checker(project, overrides), select, ignore))
    if report := _FORMATS[output_format](findings):
        click.echo(report)
    if output_format == "full" and projects:
        summary = (
            f"\n{_count(len(findings), 'finding')}. `normlang explain {findings[0].code}` says more."
            if findings
            else f"No findings in {_count(len(projects), 'file')}."
        )
        click.echo(summary, err=True)
    sys.exit(2 if files.failed else int(bool(findings) and not exit_zero))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
