"""A run's losses, as a table and a picture."""

from pathlib import Path

import numpy as np

from normlang.files import atomic, write_text
from normlang_runtime.training.checkpoint import History


def write_curves(history: History, folder: Path) -> None:
    """Write loss.csv and loss.png."""
    from matplotlib.figure import Figure

    lines = [f"{name},{row[0]},{row[1]:.6g},{row[2]:.6g}\n" for name, rows in vars(history).items() for row in rows]
    write_text(folder / "loss.csv", "".join(["clips,step,video,plan\n", *lines]))

    train, validation = np.array(history.train), np.array(history.validation).reshape(-1, 3)
    smoothed = np.array([rows.mean(0) for rows in np.array_split(train, min(len(train), 200))])
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for column, (axes, stream) in enumerate(zip(figure.subplots(1, 2), ["video", "plan"], strict=True), 1):
        axes.plot(smoothed[:, 0], smoothed[:, column], label="training")
        axes.plot(validation[:, 0], validation[:, column], "o-", markersize=3, label="validation")
        axes.set(title=f"{stream} loss", xlabel="step", yscale="log" if train[:, column].any() else "linear")
        axes.legend(frameon=False)
    with atomic(folder / "loss.png") as draft:
        figure.savefig(draft, dpi=120)
