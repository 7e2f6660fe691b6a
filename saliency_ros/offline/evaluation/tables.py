"""Evaluation metrics as text tables, for the terminal and the report. Row 0 has the headings."""

from collections.abc import Sequence

from saliency_ros.offline.evaluation.evaluate import MethodResult
from saliency_ros.offline.evaluation.instance_metrics import MATCH_OUTCOMES
from saliency_ros.offline.evaluation.saliency_metrics import HEADINGS

Table = list[list[str]]


def make_pixel_table(results: Sequence[MethodResult]) -> Table:
    """Return the map and mask metrics, with one row for each of `results`."""
    rows = [["method", *HEADINGS.values(), "false regions"]]
    for result in results:
        summary = result.summarise()
        scores = [_format_value(summary[key], ".3f") for key in HEADINGS]
        rate = summary["false_region_share"]
        false_rate = "-" if rate is None else f"{rate:.1%} of {result.empty_counts.total()}"
        rows.append([result.name, *scores, false_rate])
    return rows


def make_object_tables(results: Sequence[MethodResult]) -> list[Table]:
    """Return the match outcomes of `results`, in total and by size; none for binary masks."""
    headings = ["extra a frame", "overlap F", "no region"]
    totals = [["method", "depth", "objects", *MATCH_OUTCOMES, *headings]]
    sizes = [["method", "size", "objects", *MATCH_OUTCOMES, "extra"]]
    for result in results:
        if summary := result.summarise_objects():
            cells = [_format_value(summary["extra_per_frame"], ".2f")]
            cells.append(_format_value(summary["overlap_f"], ".3f"))
            cells.append(f"{summary['no_region_share']:.0%} of {summary['frames']}")
            totals.append([result.name, summary["depth"], *_format_outcomes(summary), *cells])
            sizes += [
                [result.name, size, *_format_outcomes(counts), str(counts["extra"])]
                for size, counts in summary["by_size"].items()
                if any(counts.values())
            ]
    return [table for table in (totals, sizes) if table[1:]]


def _format_outcomes(counts: dict[str, int]) -> list[str]:
    objects, found, *others = (counts[key] for key in ("objects", *MATCH_OUTCOMES))
    percentage = f" ({found / objects:.0%})" if objects else ""
    return [str(objects), f"{found}{percentage}", *map(str, others)]


def _format_value(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)
