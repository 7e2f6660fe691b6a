import math
from bisect import bisect_right

import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.weights import MODELS_DIRECTORY
from saliency_ros.errors import WeightsError
from saliency_ros.fusion.rules.lookup_table import RuleTable
from saliency_ros.fusion.rules.rule_set import Rule, RuleSet, format_rules, read_rules

VERSION_1 = """\
saliency-rules 1
detectors mdc rc
IF mdc >= 140 AND rc >= 90 THEN salient (support 30)
IF mdc < 140 THEN background (support 70)
end
"""
EXPECTED_RULES = RuleSet(
    ("mdc", "rc"), (Rule((140, 90), (256, 256), True, 30), Rule((0, 0), (140, 256), False, 70))
)


def classify_pixel(rules, intensities):
    """Return whether one pixel is salient, by the voting in docs/models.md, without a table."""
    totals = [0, 0]
    for rule in rules:
        if all(
            low <= v < high for low, v, high in zip(rule.lows, intensities, rule.highs, strict=True)
        ):
            totals[rule.salient] += rule.support
    if any(totals):
        return totals[1] > totals[0]
    centre = []
    for axis, intensity in enumerate(intensities):
        cuts = sorted({0, 256, *(r.lows[axis] for r in rules), *(r.highs[axis] for r in rules)})
        index = bisect_right(cuts, intensity)
        centre.append((cuts[index - 1] + cuts[index] - 1) / 2)
    votes = []
    for rule in rules:
        gaps = [max(low - v, 0) / low for low, v in zip(rule.lows, centre, strict=True) if low]
        highs = zip(rule.highs, centre, strict=True)
        gaps += [max(v - high + 1, 0) / (256 - high) for high, v in highs if high < 256]
        if 0 in gaps:
            closeness = 1 - math.sqrt(sum(gap**2 for gap in gaps)) / len(gaps)
            votes.append((rule.support * closeness, rule.salient))
    min_vote = min(sorted(vote for vote, _ in votes)[-7:], default=0)
    for vote, salient in votes:
        totals[salient] += vote * (vote >= min_vote)
    return totals[1] > totals[0]


def make_random_rules(rng):
    rules = []
    for _ in range(rng.integers(2, 14)):
        bounds = np.sort(rng.choice(np.arange(1, 256), 6, replace=False).reshape(2, 3), axis=0)
        bounds = np.where(rng.random((2, 3)) < 0.3, [[0], [256]], bounds).tolist()
        rules.append(Rule(*map(tuple, bounds), bool(rng.integers(2)), int(rng.integers(1, 99))))
    return RuleSet(("mbs", "mdc", "rc"), tuple(rules))


@pytest.mark.parametrize("source", [*range(8), *sorted(MODELS_DIRECTORY.glob("*.rules"))], ids=str)
def test_rule_table_matches_direct_evaluation_and_rules_round_trip(source, tmp_path):
    rng = np.random.default_rng(source if isinstance(source, int) else 0)
    rules = make_random_rules(rng) if isinstance(source, int) else read_rules(source)
    cuts = np.array([bounds for rule in rules.rules[:20] for bounds in (rule.lows, rule.highs)])
    random_pixels = rng.integers(0, 256, (150, len(rules.detectors)))
    intensities = np.vstack([random_pixels, cuts.clip(0, 255), (cuts - 1).clip(0, 255)])
    maps = [column[None] / np.float32(255) for column in intensities.T.astype(np.float32)]
    fused = RuleTable(rules).fuse(CpuBackend(), [np.ascontiguousarray(m) for m in maps])
    assert (fused[0] > 0.5).tolist() == [
        classify_pixel(rules.rules, row) for row in intensities.tolist()
    ]
    (tmp_path / "copy").write_text(format_rules(rules, "A copy."))
    assert set(read_rules(tmp_path / "copy").rules) == set(rules.rules)


@pytest.mark.parametrize(
    "text",
    [
        VERSION_1,
        "\ufeff" + VERSION_1.replace("\n", "\r\n"),
        VERSION_1.replace("\n", "  # a note\n\n").replace(" ", " \t\u00a0"),
        VERSION_1.upper().rstrip(),
        VERSION_1.replace(" >= ", "≥").replace("< 140", "<= 139").replace("mdc rc", "mdc, rc"),
        VERSION_1.replace(">= 140", "> 139").replace(">= 90", ">= 89.5"),
    ],
)
def test_read_rules_accepts_encoding_spacing_and_operator_variants(text, tmp_path):
    (tmp_path / "mine.rules").write_bytes(text.encode())
    assert read_rules(tmp_path / "mine.rules") == EXPECTED_RULES


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rules 1", "rules 2", "format version '2'"),
        ("saliency-rules 1\n", "", "starts with 'saliency-rules 1'"),
        ("end\n", "", "may be truncated"),
        ("mdc rc", "mdc rx", "line 2: 'rx' is not one of"),
        ("mdc rc", "mdc mdc", "line 2: mdc is named twice"),
        ("rc >= 90", "sf >= 90", "line 3: sf is not on"),
        ("rc >= 90", "rc >= 0.4", "line 3: levels run from 0 to 255"),
        ("rc >= 90", "rc >= 900", "line 3: levels run from 0 to 255"),
        ("rc >= 90", "rc => 90", "line 3: 'rc => 90' is not a condition"),
        ("rc >= 90", "mdc < 90", "line 3: no level of mdc"),
        ("AND", "OR", "line 3: .* is not a condition"),
        ("background", "other", "line 4: expected a rule"),
    ],
)
def test_read_rules_on_invalid_file_names_path_line_and_cause(old, new, cause, tmp_path):
    (tmp_path / "mine.rules").write_text(VERSION_1.replace(old, new))
    with pytest.raises(WeightsError, match=rf"mine\.rules.*{cause}"):
        read_rules(tmp_path / "mine.rules")


def test_rules_with_too_many_cut_points_raise_weights_error(tmp_path):
    rules = tuple(Rule((n,) * 4, (256,) * 4, True, 1) for n in range(1, 256))
    (tmp_path / "big").write_text(format_rules(RuleSet(("mbs", "mdc", "rc", "sf"), rules), ""))
    with pytest.raises(WeightsError, match=r"big: .*too many"):
        Pipeline(model="rules", weights=tmp_path / "big")


def test_rules_with_swapped_classes_invert_mask_at_any_threshold(tmp_path, draw_disc, compute_iou):
    frame, ground_truth = draw_disc()
    swapped = VERSION_1.replace("N salient", "N x").replace("background", "salient")
    (tmp_path / "swapped").write_text(swapped.replace("N x", "N background"))
    masks = [
        Pipeline(model="rules", weights=tmp_path / "swapped", threshold=threshold)(frame).mask
        for threshold in (0.1, 0.9)
    ]
    assert np.array_equal(*masks)
    assert compute_iou(masks[0], ~ground_truth) > 0.97
