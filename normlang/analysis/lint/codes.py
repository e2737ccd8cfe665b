"""What each of the linter's codes means, from codes.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from textwrap import indent


@dataclass(frozen=True)
class Code:
    code: str
    name: str
    reason: str
    wrong: str = ""
    right: str = ""

    def explanation(self) -> str:
        parts = [f"{self.code} {self.name}", self.reason]
        if self.wrong:
            parts += ["Instead of:", indent(self.wrong, "    "), "write:", indent(self.right, "    ")]
        return "\n\n".join(parts)


@cache
def codes() -> dict[str, Code]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {code: Code(code, **fields) for code, fields in table.items()}
