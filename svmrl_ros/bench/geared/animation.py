"""An animation of the judged moves: the arm, and beside it each controller's error."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.bench.geared.runs import DWELL_SECONDS, JUDGED_MOVES, MOVE_SECONDS, Case, build
from svmrl_ros.model.payload import Tool

FRAME_SECONDS = 0.1
_COLOURS = {"krls_ff": "#1565c0", "observer": "#d95f02", "adaptive": "#8a8f98"}
_LABELS = {"krls_ff": "krls_ff, given only the URDF"}


def judged_frames(case: Case) -> tuple[Matrix, Vector]:
    """Return for each frame where the links are in m, and the tool's RMS error in mm."""
    with closing(build(case)) as simulation:
        episode, model = simulation.run_episode(), simulation.controller.model
    steps = round(FRAME_SECONDS * case.rate)
    frames = int(min(JUDGED_MOVES, case.moves) * (MOVE_SECONDS + DWELL_SECONDS) / FRAME_SECONDS)
    position, reference = episode.position[-frames * steps :], episode.reference[-frames * steps :]
    errors = 1e3 * Tool(model).errors(position, reference).reshape(frames, steps)
    links = [[pose[:3, 3] for pose in model.link_poses(row).values()] for row in position[::steps]]
    return np.array(links), np.sqrt(np.mean(errors**2, axis=1))


def animate(cases: Sequence[Case], runs: Sequence[tuple[Matrix, Vector]], path: Path) -> None:
    """Write a GIF of the first case's arm, and of the errors of all."""
    figure = Figure(figsize=(9, 3.4), dpi=100)
    canvas, links = FigureCanvasAgg(figure), runs[0][0]
    scene, plot = figure.add_axes((0, 0, 0.34, 1)), figure.add_axes((0.41, 0.15, 0.57, 0.76))
    # Seen from the front, and a little from the side and above.
    places = links.dot([[0.87, -0.15], [0.5, 0.26], [0.0, 0.95]])
    scene.set(aspect="equal")
    scene.plot(*places[:, -1].T, color="#c5cbd3", linewidth=1)
    scene.plot(*places[0, 0], "s", color="#39424e", markersize=24)
    (arm,) = scene.plot(
        *places[0].T, "o-", color="#aab4c0", linewidth=11, markersize=13, markerfacecolor="#39424e"
    )
    (tool,) = scene.plot(*places[0, -1], "o", color=_COLOURS["krls_ff"], markersize=14)
    scene.margins(0.12)
    scene.axis("off")
    times, traces = FRAME_SECONDS * np.arange(len(links)), []
    for case, (_, errors) in zip(cases, runs, strict=True):
        name = case.settings["controller"]
        label = f"{_LABELS.get(name, f'tuned {name}')}: {np.sqrt(np.mean(errors**2)):.2f} mm"
        plot.plot(times, errors, color=_COLOURS[name], alpha=0.25)
        traces += plot.plot(times, errors, color=_COLOURS[name], linewidth=2, label=label)
    plot.set(xlabel="Time, s", ylabel="Error of the tool, mm", ylim=(0, 1.45 * plot.get_ylim()[1]))
    plot.set_title(
        f"A simulated arm ({cases[0].drive}), on moves that it has not seen", fontsize=11
    )
    plot.legend(loc="upper left", frameon=False, fontsize=9)
    plot.spines[["top", "right"]].set_visible(False)
    images = []
    for frame, place in enumerate(places):
        arm.set_data(*place.T)
        tool.set_data(*place[-1:].T)
        for trace, (_, errors) in zip(traces, runs, strict=True):
            trace.set_data(times[: frame + 1], errors[: frame + 1])
        canvas.draw()
        images.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    # With one palette for all frames, a GIF stores only what changes.
    palette = images[-1].quantize(64)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    first.save(path, save_all=True, append_images=rest, duration=1e3 * FRAME_SECONDS, loop=0)
