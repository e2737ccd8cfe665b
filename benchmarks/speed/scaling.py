"""Every public call and command at the usual size, and with one dimension at a time made far larger."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.timing import NORMLANG, duration, process, race, seconds
from benchmarks.speed.workloads import plans_in, rule_file, town
from normlang import Guide, Scene, flow_run, parse, solve
from normlang.files import write_text
from normlang.scene.plans import write_plans


@dataclass(frozen=True)
class Size:
    batch: int = 1
    agents: int = 32
    steps: int = 40
    rules: int = 3
    blocks: int = 2
    """2 makes 24 lanes; 25 makes 2,600, over 2.5 km by 2.5 km."""


SIZES = {
    "usual": Size(),
    "batch 64": Size(batch=64),
    "batch 1,024": Size(batch=1024),
    "1 agent": Size(agents=1),
    "320 agents": Size(agents=320),
    "400 steps": Size(steps=400),
    "100 rules": Size(rules=100),
    "city map": Size(blocks=25),
}


def tables() -> Iterator[str]:
    for measure in (_calls, _commands):
        columns = [measure(size) for size in SIZES.values()]
        yield f"\n| | {' | '.join(SIZES)} |\n{'|---' * (len(SIZES) + 1)}|"
        for name in columns[0]:
            yield f"| {name} | {' | '.join(column.get(name, '') for column in columns)} |"


def _calls(size: Size) -> dict[str, str]:
    text, content = rule_file(size.rules), town(size.agents, size.blocks)
    rules, scene = parse(text), Scene.from_dict(content)
    guide, plans = Guide(rules, scene), plans_in(scene, size.batch, size.steps)
    run = flow_run(lambda noisy, t: plans, plans, noise_at=1, predicts="clean")
    guide.check(plans)
    repeated = {
        "`parse`": lambda: parse(text),
        "`Scene.from_dict`": lambda: Scene.from_dict(content),
        "A new `Guide`'s first `check`": lambda: Guide(rules, scene).check(plans),
        "`guide.energy` and gradient": lambda: guide.energy(plans.clone().requires_grad_()).sum().backward(),
        "`guide.check`": lambda: guide.check(plans),
        "`guide.timeline`": lambda: guide.timeline(plans),
        "`guide.trace` of one plan": lambda: guide.trace(plans[:1], "r0"),
        "`guide.swap`": lambda: guide.swap(rules),
        "`guide.set`": lambda: guide.set(margin="0.5 m"),
        "`guide.step`": lambda: guide.step(plans),
    }
    times = {name: race(work, budget=0.1)[0] for name, work in repeated.items()}
    times |= {"`guide.settle`": seconds(lambda: guide.settle(plans)), "`solve`": seconds(lambda: solve(run, guide))}
    return {name: duration(taken) for name, taken in times.items()}


def _commands(size: Size) -> dict[str, str]:
    """A command is left out where the dimension that differs from the usual is not one of its inputs."""
    with TemporaryDirectory() as name:
        rules, scene, plan, out = (Path(name, part) for part in ("rules.norm", "town.yaml", "plan.csv", "out"))
        write_text(rules, rule_file(size.rules))
        write_text(scene, json.dumps(content := town(size.agents, size.blocks)))
        write_plans(plan, plans_in(Scene.from_dict(content), size.batch, size.steps).numpy(), 0.1)
        commands: dict[str, list[object]] = {"check": ["--scene", scene, "--plan", plan]}
        if size.steps == Size.steps:
            commands["sample"] = ["--scene", scene, "--samples", size.batch, "--out", out]
        if replace(size, rules=Size.rules) == Size():
            commands |= {"dry-run": ["--out", out], "lint": [], "explain": [], "fmt": []}
        runs = {command: process([NORMLANG, command, rules, *options]) for command, options in commands.items()}
        if "lint" in commands:
            runs["lsp"] = process([NORMLANG, "lsp"], _editor_opens(rules))
        if size == Size():
            runs["train"] = process([NORMLANG, "train", "examples/tiny.yaml", "--steps", 10, "--out", out / "run"])
            runs["probe"] = process([NORMLANG, "probe", "--clips", 4, "--out", out / "probe"])
    return {f"`{command}`": f"{duration(cpu)}, {memory:.0f} MB" for command, (cpu, memory) in runs.items()}


def _editor_opens(file: Path) -> str:
    """What an editor says to start the language server, have one file linted, and leave."""
    document = {"uri": file.as_uri(), "languageId": "normlang", "version": 0, "text": file.read_text()}
    messages = [
        {"method": "initialize", "params": {"capabilities": {}}, "id": 0},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"method": "shutdown", "id": 1},
        {"method": "exit"},
    ]
    bodies = (json.dumps({"jsonrpc": "2.0", **message}) for message in messages)
    return "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
