"""Reload a rule file whenever it, or a file that it uses, is saved."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from watchfiles import watch

from normlang.analysis.load import RuleError, load, locate
from normlang.analysis.rules import RuleSet
from normlang.errors import InputError
from normlang.guide.guide import Guide

QUIET_MS = 20
"""A save is over once nothing has been written for this long."""
RECHECK_MS = 250
"""How often to look anyway, for a save that fell between two watches or on a disk that sends no events."""


def _complain(error: InputError) -> None:
    print(f"{error}\nThe old rules stay in force.", file=sys.stderr)


class Watcher:
    """While it is open, a thread hands each saved version of a rule file to a guide, or to a function.

    A version that is broken, missing, refused with an `InputError`, or without rules (as a file is just after an editor
    empties it) goes to `on_error` instead, so the old rules stay in force.
    """

    def __init__(
        self,
        target: Guide | Callable[[RuleSet], None],
        path: str | os.PathLike[str],
        overrides: Mapping[str, str] | None = None,
        on_error: Callable[[InputError], None] = _complain,
    ) -> None:
        self._target, self._path, self._overrides, self._on_error = target, locate(path), overrides, on_error
        self._changed, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._stamps = _stamps({self._path})
        with suppress(InputError):  # for now, only the files that it uses matter
            self._read()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()

    def wait(self, timeout: float | None = None) -> bool:
        """Wait until new rules have been handed over since the last call. False if the time ran out first."""
        changed = self._changed.wait(timeout)
        if changed:
            self._changed.clear()
        return changed

    def _follow(self) -> None:
        while not self._closed.is_set():
            known = set(self._stamps)
            folders = {folder for file in known for folder in (file.parent, file.resolve().parent) if folder.is_dir()}
            for _ in watch(
                *folders or [Path.cwd()],
                step=QUIET_MS,
                rust_timeout=RECHECK_MS,
                yield_on_timeout=True,
                stop_event=self._closed,
                recursive=False,
            ):
                if _stamps(known) != self._stamps:
                    self._reload()
                if set(self._stamps) != known:
                    break

    def _reload(self) -> None:
        try:
            rules = self._read()
            if not rules.rules:
                raise InputError(f"{self._path} has no rules")
            accept = self._target.swap if isinstance(self._target, Guide) else self._target
            accept(rules)
            self._changed.set()
        except InputError as error:
            self._on_error(error)

    def _read(self) -> RuleSet:
        """Load the file, and note which files to watch. Stamps are taken first, so that no save slips past."""
        before = _stamps(set(self._stamps))
        overrides = self._overrides
        if overrides is None and isinstance(self._target, Guide):
            overrides = self._target.rules.overrides
        files = set(before)
        try:
            rules = load(self._path, overrides)
            files = set(rules.files)
            return rules
        except RuleError as error:
            files.update(error.files)
            raise
        finally:
            self._stamps = {file: before[file] if file in before else _stamp(file) for file in files}


def _stamps(files: set[Path]) -> dict[Path, tuple[int, int, int] | None]:
    return {file: _stamp(file) for file in files}


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
