"""The server as a real process, spoken to in plain JSON-RPC."""

import itertools
import json
import subprocess
import sys

import pytest


class Editor:
    def __init__(self, process, folder):
        self.process, self.folder, self.ids = process, folder, itertools.count()
        self.document = {"uri": (folder / "open file.norm").as_uri()}

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self):
        headers = dict(line.split(b": ") for line in iter(self.process.stdout.readline, b"\r\n"))
        return json.loads(self.process.stdout.read(int(headers[b"Content-Length"])))

    def request(self, method, params):
        self.send(method, params, id=next(self.ids))
        return self.receive()["result"]

    def notify(self, method, **params):
        """Returns the diagnostics that follow."""
        self.send(f"textDocument/{method}", {"textDocument": self.document} | params)
        return self.receive()["params"]["diagnostics"]

    def type(self, text):
        """`|` marks the cursor."""
        lines = text.partition("|")[0].split("\n")
        self.position = {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}
        changes = [{"text": text.replace("|", "")}]
        return self.notify(
            "didChange", textDocument=self.document | {"version": next(self.ids)}, contentChanges=changes
        )

    def ask(self, method, text, **params):
        self.type(text)
        return self.request(
            f"textDocument/{method}", {"textDocument": self.document} | (params or {"position": self.position})
        )

    def open(self):
        return self.notify("didOpen", textDocument=self.document | {"languageId": "normlang", "version": 0, "text": ""})


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    command = [sys.executable, "-c", "from normlang.cli import main; main()", "lsp", "--stdio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        editor = Editor(process, tmp_path_factory.mktemp("rules"))
        editor.request("initialize", {"capabilities": {}})
        editor.send("initialized", {})
        editor.open()
        yield editor
        editor.request("shutdown", None)
        editor.send("exit", None)
    assert process.returncode == 0


def span(line, start, end):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}


def test_diagnostics_follow_the_unsaved_text_in_utf16_and_clear_on_close(editor):
    [finding] = editor.type('# one\r\nsafety: always gap(agent("🚗")) > 5\r\n')
    assert (finding["code"], finding["severity"], finding["range"]) == ("E202", 1, span(1, 34, 35))
    assert editor.notify("didClose") == editor.open() == []


def test_a_used_files_error_shows_on_the_use_until_a_save_mends_it(editor):
    (editor.folder / "lib.norm").write_text("let a = nope")
    [finding] = editor.type('use "lib.norm"')
    assert (finding["range"], "lib.norm:1:9" in finding["message"]) == (span(0, 4, 14), True)
    (editor.folder / "lib.norm").write_text("let a = 1")
    assert editor.notify("didSave") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("safety: always ego.sp|eed < 36 km/h", "A speed (m/s)."),
        ("safety: always ego.speed < 3|6 km/h\nsafety: (", "A speed (m/s): 10 m/s."),
        ("safety: always clear|ance(ego) > 0", "Signed distance"),
        ("safety: avoid_col|lisions()", "avoid_collisions(margin=0.5 m)"),
        ("# Room.\nlet d = 5 m\nsafety: always ego.x > |d", "A distance (m): 5 m.\n\nRoom."),
        ("def f|oo(a: agent) = a.accel", "An acceleration (m/s^2)."),
    ],
)
def test_hover(editor, text, expected):
    assert expected in editor.ask("hover", text)["contents"]["value"]


@pytest.mark.parametrize(
    ("text", "offered", "withheld"),
    [
        ("safety: always ego.|", "jerk", "gap"),
        ("def f(p: path) = p.sp|", "speed", "jerk"),
        ("safety: always lane.|", "speed_limit", "x"),
        ("safety: forall a in |", "vehicles", "ego"),
        ("let mine = 1\nsafety: always (mi|", "mine", "safety"),
        ("safety: forall car in agents:\n    gap(|", "car", "let"),
        ("safety: st|", "stay_on_road", "km/h"),
        ("safety: always ego.speed < 50 |", "km/h", "ego"),
        ("priority law > rest\nla|", "law", "safety"),
        ("|", "safety", "always"),
    ],
)
def test_completion_in_half_typed_files(editor, text, offered, withheld):
    labels = {item["label"] for item in editor.ask("completion", text)}
    assert labels & {offered, withheld} == {offered}


def test_go_to_definition(editor):
    assert editor.ask("definition", "let top = 1 m\nsafety: ego.x > t|op") == editor.document | {"range": span(0, 4, 7)}
    assert editor.ask("definition", "def f(a) = forall a in agents: gap(|a) > 0")["range"] == span(0, 18, 19)
    assert editor.ask("definition", "priority a > b\n|b: true")["range"] == span(0, 13, 14)
    assert "/std/" in editor.ask("definition", "safety: stay_on|_road()")["uri"]
    assert editor.ask("definition", 'use "ur|ban"')["uri"].endswith("/urban.norm")
    assert editor.ask("definition", "# no|thing") is None


def test_quick_fixes(editor):
    actions = editor.ask(
        "codeAction", "safety: always ego.speed < 50", range=span(0, 28, 28), context={"diagnostics": []}
    )
    edits = [action["edit"]["changes"][editor.document["uri"]] for action in actions]
    assert edits == [[{"range": span(0, 27, 29), "newText": text}] for text in ("50 km/h", "50 m/s")]


def test_formatting(editor):
    options = {"tabSize": 4, "insertSpaces": True}
    assert editor.ask("formatting", "let a=1m", options=options) == [
        {"range": span(0, 0, 8), "newText": "let a = 1 m\n"}
    ]
    assert editor.ask("formatting", "let a=(", options=options) == []
