"""The precision-recall, ROC and F-measure plots, as SVG."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from saliency_ros.offline.evaluation.saliency_metrics import Curves
from saliency_ros.visualisation.overlay import COLOURS

_LINE_STYLES = ("solid", "dashed", "dotted")


def get_line_style(index: int) -> tuple[str, str]:
    """Return the colour and line style of method `index`, valid in both matplotlib and CSS."""
    cycle, colour = divmod(index, len(COLOURS))
    return "#{:02x}{:02x}{:02x}".format(*COLOURS[colour]), _LINE_STYLES[cycle % len(_LINE_STYLES)]


def draw_plots(methods: Sequence[Curves]) -> dict[str, bytes]:
    """Return SVG plots of `methods` by title. The legend is in the HTML, which escapes names."""
    lines = {
        ("Precision and recall", "recall", "precision"): [
            # A threshold above every pixel has no precision.
            (curves.recall[curves.recall > 0], curves.precision[curves.recall > 0])
            for curves in methods
        ],
        ("ROC", "false positive rate", "true positive rate"): [
            (np.append(curves.false_positive_rate, 0), np.append(curves.recall, 0))
            for curves in methods
        ],
        ("F at each threshold", "threshold", "F"): [
            (np.arange(len(curves.f)), curves.f) for curves in methods
        ],
    }
    plots = {}
    for (title, xlabel, ylabel), series in lines.items():
        figure = Figure(figsize=(4.4, 3.8), layout="constrained")
        axes = figure.subplots()
        for index, (x, y) in enumerate(series):
            colour, style = get_line_style(index)
            axes.plot(x, y, color=colour, linestyle=style, linewidth=2, clip_on=False)
        axes.set(xlabel=xlabel, ylabel=ylabel, ylim=(0, 1), xlim=(0, 255 if ylabel == "F" else 1))
        axes.grid(alpha=0.3)
        content = BytesIO()
        figure.savefig(content, format="svg")
        plots[title] = content.getvalue()
    return plots
