"""The plots of the two-link study."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from svmrl_ros.bench.arm.runs import ENTRANTS, STARTS, Results
from svmrl_ros.bench.tracking import COLOURS
from svmrl_ros.motion.paths import PERIOD
from svmrl_ros.recording.page import new_figure

_DRAWN = ("lssvm_q", "krls_q", "pd", "krls_ff")
_LABELS = {"error": "error (rad)", "torque": "torque (Nm)"}
# After a start from rest, the first second would dwarf all that follows.
_SETTLING_SHARE = 0.1


def over_time(results: Results, stage: str, quantity: str) -> Figure:
    """Plot the "error" or "torque" of the first seed: a row per link and a column per start."""
    figure, axes = new_figure(2, len(STARTS), sharex=True)
    for start, column in zip(STARTS, axes.T, strict=True):
        traces = {name: results.of(name, start)[0].traces[stage] for name in _DRAWN}
        series = {name: getattr(trace, quantity) for name, trace in traces.items() if trace}
        column[0].set_title(f"Started {start}")
        column[1].set_xlabel("time (s)")
        for link, panel in enumerate(column):
            panel.set_ylabel(f"link {link + 1} {_LABELS[quantity]}")
            reach = 0.0
            for name, rows in series.items():
                time = np.linspace(0, PERIOD, len(rows), endpoint=False)
                panel.plot(time, rows[:, link], color=COLOURS[name], linewidth=0.8, label=name)
                reach = max(reach, np.abs(rows[int(_SETTLING_SHARE * len(rows)) :, link]).max())
            panel.set_ylim(-1.3 * reach, 1.3 * reach)
    axes[0, 0].legend(ncol=len(_DRAWN), fontsize="small", loc="lower center", frameon=False)
    return figure


def learning_curves(results: Results) -> Figure:
    """Plot each entrant's RMS error by episode: the median, and the range of the seeds."""
    figure, axes = new_figure(1, 2, row_height=4.0, sharey=True)
    episodes = np.arange(1, results.episodes + 1)
    styles = iter(("--", ":", "--"))
    for name, changes in ENTRANTS.items():
        errors = np.array([[one.rms for one in run.training] for run in results.of(name)])
        colour = COLOURS[str(changes["controller"])]
        style = "-" if name in COLOURS else next(styles)
        for link, panel in enumerate(axes[0]):
            curves = errors[:, :, link]
            panel.semilogy(episodes, np.median(curves, axis=0), style, color=colour, label=name)
            low, high = curves.min(axis=0), curves.max(axis=0)
            panel.fill_between(episodes, low, high, color=colour, alpha=0.1, linewidth=0)
    for link, panel in enumerate(axes[0], 1):
        panel.set(title=f"Link {link}", xlabel="episode")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0, 0].set_ylabel("RMS error (rad)")
    axes[0, 1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure
