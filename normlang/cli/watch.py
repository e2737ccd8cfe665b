"""`--watch`: run a job again each time its rule file is saved."""

from collections.abc import Callable
from typing import NoReturn

import click

from normlang.analysis.load import load
from normlang.analysis.rules import RuleSet
from normlang.cli import complain
from normlang.errors import InputError
from normlang.syntax.diagnostics import printable


def rerun_on_save(
    job: Callable[[RuleSet], object],
    path: str,
    overrides: dict[str, str],
    on_save: Callable[[RuleSet], None] = lambda rules: None,
) -> NoReturn:
    """Run until interrupted. Only the first run's failure is final, since it may lie in the options and not the file.

    `on_save` sees each version at once, even while the job runs, and may refuse it with an `InputError`.
    """
    from normlang.guide.watching import Watcher

    latest: RuleSet

    def accept(rules: RuleSet) -> None:
        nonlocal latest
        on_save(rules)
        latest = rules

    def refuse(error: InputError) -> None:
        complain("error", f"{error}\nThe old rules stay in force.")

    watcher = Watcher(accept, path, overrides, refuse)
    latest = load(path, overrides)  # after the watcher has looked, so that no save falls between the two
    on_save(latest)
    with watcher:
        job(latest)
        while True:
            click.echo(f"Watching {printable(path)}; Ctrl-C stops.", err=True)
            watcher.wait()
            try:
                job(latest)
            except InputError as error:
                complain("error", error)
