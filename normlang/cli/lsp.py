"""`normlang lsp`."""

import os
from importlib.util import find_spec

import click

from normlang.errors import InputError


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # VS Code's client library adds it
def command() -> None:
    """Run the language server for an editor, on standard input and output."""
    if find_spec("pygls") is None:
        raise InputError('the language server needs the `lsp` extra: pip install ".[lsp]" in a clone of normlang')
    from normlang.lsp.server import server

    with os.fdopen(os.dup(1), "wb") as stdout:  # pygls closes the stream that it is given
        server.start_io(stdout=stdout)
