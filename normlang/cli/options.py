"""Options that several commands share, so that each means the same everywhere."""

import warnings

import click

from normlang.analysis.rules import RuleSet
from normlang.errors import InputError


def load_rules(path: str, overrides: dict[str, str]) -> RuleSet:
    """The RULES argument of a command that judges plans."""
    from normlang.analysis.load import load

    rules = load(path, overrides)
    if not rules.rules:
        warnings.warn(f"{path} has no rules, so every plan passes", stacklevel=2)
    return rules


def _overrides(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    overrides = {}
    for pair in pairs:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not (name and value):
            raise click.BadParameter(f"expected NAME=VALUE, such as margin=1m, not {pair!r}")
        overrides[name] = value
    return overrides


def _moment(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float | None:
    from normlang.units import quantity

    try:
        return None if text is None else quantity(text, "s")
    except InputError as error:
        raise click.BadParameter(str(error)) from None


set_option = click.option(
    "--set", "overrides", multiple=True, metavar="NAME=VALUE", callback=_overrides, help="Override a `let`; repeatable."
)
at_option = click.option("--at", metavar="SECONDS", callback=_moment, help="The present moment in a recording.")
ego_option = click.option("--ego", metavar="ID", help="The recorded vehicle whose place to take.")
format_option = click.option(
    "--output-format", type=click.Choice(["full", "json"]), default="full", help="A table, or JSON and nothing else."
)
scene_option = click.option(
    "--scene",
    "source",
    required=True,
    metavar="SCENE",
    help="A YAML file, a built-in name such as stopped-car, a recording, or a folder of scenes.",
)
