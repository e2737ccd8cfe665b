"""Film the stopped-car scene without and with the urban rules, and draw the two videos side by side.

python examples/side_by_side.py docs/images
"""

import sys
from pathlib import Path

import torch
from PIL import Image, ImageDraw

import normlang
from normlang_runtime import WorldModel, sample
from normlang_runtime.probe.figures import film_strips

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
guide = normlang.Guide(normlang.load("urban"), normlang.Scene.load("stopped-car"))
result = sample(WorldModel.from_pretrained(), guide, generator=torch.Generator().manual_seed(0))
videos = {"unguided": result.unguided_video[0].numpy(), "guided": result.video[0].numpy()}

every_other = {name: video[1::2] for name, video in videos.items()}
film_strips(every_other, result.frame_times[1::2]).savefig(folder / "frames.png", dpi=120)

pages = [Image.new("RGB", (728, 216), "white") for _ in result.frame_times]
for left, (name, video) in zip((0, 368), videos.items(), strict=True):
    for page, frame, time in zip(pages, video, result.frame_times, strict=True):
        page.paste(Image.fromarray(frame).resize((360, 192), Image.Resampling.BICUBIC), (left, 24))
        ImageDraw.Draw(page).text((left + 4, 2), f"{name}, {time:.1f} s", fill="black", font_size=16)
durations = [300] * (len(pages) - 1) + [1500]
pages[0].save(folder / "videos.gif", save_all=True, append_images=pages[1:], duration=durations, loop=0)
