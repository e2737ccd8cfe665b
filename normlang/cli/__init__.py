"""The `normlang` program. Each command is a module that exposes `command`, and is imported only when it is named."""

import io
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from normlang.errors import InputError
from normlang.syntax.diagnostics import printable

_OWN = ("lint", "fmt", "explain", "check", "dry-run", "lsp")
_UNUSABLE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def complain(label: str, message: object) -> None:
    """Print a message on stderr. It may quote a user's file, so it keeps no character that a terminal would obey."""
    click.echo("\n".join(map(printable, f"{label}: {message}".split("\n"))), err=True)


def describe(error: InputError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}"
    return str(error)


@contextmanager
def _plain_failures() -> Iterator[None]:
    """Turn whatever stops a command into one message and an exit status that no verdict uses."""
    try:
        yield
        sys.stdout.flush()
    except (click.ClickException, click.exceptions.Exit, click.Abort):
        raise
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails too
        sys.exit(_PIPE_CLOSED)
    except (InputError, OSError) as error:
        complain("error", describe(error))
        sys.exit(_UNUSABLE)
    except Exception:
        complain("internal error", traceback.format_exc())
        sys.exit(_UNUSABLE)


def _plugins() -> dict[str, Any]:
    from importlib.metadata import entry_points  # scans every installed package, which `lint` need not wait for

    return {entry.name: entry for entry in entry_points(group="normlang.commands")}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_OWN, *_plugins()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = None
        if cmd_name in _OWN:
            command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        elif plugin := _plugins().get(cmd_name):
            command = plugin.load()
        return command

    def invoke(self, ctx: click.Context) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # Windows gives a redirected stdout an encoding with no λ or →
        with _plain_failures(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", " ".join(str(message).split()))
            super().invoke(ctx)


@click.group("normlang", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="normlang", prog_name="normlang")
def main() -> None:
    """Write traffic norms in a small language, and steer a frozen driving world model with them."""
