"""`normlang fmt`."""

import shutil
import sys
from pathlib import Path

import click

from normlang.cli import complain
from normlang.cli.rule_files import STDIN, RuleFiles, paths_argument, stdin_option
from normlang.files import atomic
from normlang.syntax.diagnostics import RuleError
from normlang.syntax.formatter import format_source


@click.command("fmt")
@paths_argument
@click.option("--check", is_flag=True, help="Change nothing; exit with status 1 if a file would change.")
@stdin_option
def command(paths: tuple[Path, ...], check: bool, stdin_filename: str) -> None:
    """Format rule files in place, keeping their comments, line breaks and meaning.

    Each PATH is a file, a folder, or - (standard input, to standard output); the default is the current folder.
    """
    files, changed = RuleFiles(paths, stdin_filename), False
    for path, source in files:
        try:
            text = format_source(source)
        except RuleError as error:
            complain("error", error)
            files.failed = True
            continue
        if path == STDIN and not check:
            click.echo(text.encode(), nl=False)
        elif text != source.text:
            changed = True
            if not check:
                _rewrite(path.resolve(), text)
            click.echo(f"{'Would reformat' if check else 'Reformatted'} {source.name}")
    sys.exit(2 if files.failed else int(check and changed))


def _rewrite(path: Path, text: str) -> None:
    """Keeps the file's permissions and its kind of line ending."""
    newline = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline=newline)
        shutil.copymode(path, draft)
