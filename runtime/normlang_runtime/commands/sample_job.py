"""The work of `normlang sample`: a loaded model and its settings, run on scene after scene, and the files it leaves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from normlang.analysis.rules import RuleSet
from normlang.cli.folders import Line, batches, stem
from normlang.errors import InputError
from normlang.files import write_text
from normlang.guide.guide import Guide
from normlang.guide.layout import Layout
from normlang.guide.solve import Method
from normlang.guide.steering import Schedule
from normlang.report import birdseye, documents, page
from normlang.report.outcome import Outcome
from normlang.scene.plans import write_plans
from normlang.scene.scene import Scene
from normlang_runtime.model.config import Order
from normlang_runtime.model.world_model import WorldModel
from normlang_runtime.mp4 import write_mp4
from normlang_runtime.processes import Processes
from normlang_runtime.sampling import Progress, Result, sample


@dataclass(frozen=True)
class Job:
    model: WorldModel
    swaps: Mapping[int, RuleSet]
    schedule: Schedule
    seed: int
    samples: int
    steps: int
    cfg: float
    method: Method
    order: Order
    video: bool

    @classmethod
    def of(cls, device: torch.device, swaps: Mapping[int, RuleSet], **options: Any) -> Self:
        """From the command's options, of which those that are None take the model's or the schedule's default."""
        given = {name: value for name, value in options.items() if value is not None}
        schedule = Schedule(**{name: given.pop(name) for name in ("strength", "window", "clip") if name in given})
        model = WorldModel.from_pretrained(given.pop("model", None)).to(device)
        defaults: dict[str, Any] = {"steps": model.steps, "cfg": model.cfg, "order": model.order}
        return cls(model, swaps, schedule, **(defaults | given))

    @property
    def settings(self) -> dict[str, object]:
        """What the reports record."""
        names = "seed", "samples", "steps", "cfg", "method", "order"
        settings = {name: getattr(self, name) for name in names} | {"window": self.schedule.window}
        paper = {"lambda": self.schedule.strength, "clip": self.schedule.clip}
        return settings | paper if self.method in ("paper", "sum") else settings

    def guide(self, rules: RuleSet, scene: Scene) -> Guide:
        return Guide(rules, scene, Layout(dt=self.model.dt))

    def run(self, guide: Guide, out: Path, progress: Progress | None = None) -> Outcome:
        """Sample one scene and write its files. Each run starts from the seed, so a scene's result is its own."""
        out.mkdir(parents=True, exist_ok=True)  # so that a folder that cannot be made costs no sampling
        result = sample(
            self.model,
            guide,
            samples=self.samples,
            steps=self.steps,
            cfg=self.cfg,
            method=self.method,
            order=self.order,
            video=self.video,
            generator=torch.Generator().manual_seed(self.seed),
            schedule=self.schedule,
            swaps=self.swaps,
            progress=progress,
        )
        outcome = Outcome.of(result, guide, [f"sample {index}" for index in range(self.samples)])
        write_plans(out / "plan.csv", result.plans.cpu().numpy(), self.model.dt)
        write_plans(out / "unguided.csv", result.unguided.cpu().numpy(), self.model.dt)
        write_text(out / "plan.svg", birdseye.standalone(outcome.plans[0], outcome.plans))
        write_text(out / "report.html", page.sampled(outcome, self.settings, _write_videos(result, out)))
        write_text(out / "report.json", documents.dumps(documents.sampled(outcome, self.settings), indent=1) + "\n")
        return outcome

    def lines(
        self,
        rules: RuleSet,
        sources: Sequence[Path],
        out: Path,
        processes: Processes,
        at: float | None,
        ego: str | None,
    ) -> Iterator[Line]:
        """Each process samples its share of the scenes, and all of them get every line, in order."""
        owners = {stem(source).casefold(): source for source in reversed(sources)}

        def line(source: Path) -> Line:
            try:
                if (owner := owners[stem(source).casefold()]) != source:
                    raise InputError(f"{source}: its files would replace those of {owner}; rename one of the two")
                outcome = self.run(self.guide(rules, Scene.load(source, at=at, ego=ego)), out / stem(source))
            except (InputError, OSError) as error:
                return Line.failed(source, error)
            return Line.of(source, documents.sampled(outcome, self.settings), int(outcome.top_level_broken))

        for batch in batches(sources, processes.count):
            yield from map(Line._make, processes.gather([line(source) for source in processes.share(batch)]))


def _write_videos(result: Result, out: Path) -> page.Videos | None:
    """A run without video removes an earlier run's, which would not show these plans."""
    videos = page.Videos(out / "unguided.mp4", out / "video.mp4", result.frame_times)
    for path, frames in ((videos.unguided, result.unguided_video), (videos.guided, result.video)):
        if frames is None:
            path.unlink(missing_ok=True)
        else:
            write_mp4(path, frames[0].cpu().numpy(), rate=len(result.frame_times) / result.frame_times[-1])
    return None if result.video is None else videos
