"""Rules over the uint8 intensities of base maps, and their file format (see docs/models.md)."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from saliency_ros.errors import WeightsError
from saliency_ros.fusion.text_format import check_detectors, read_lines

LEVEL_COUNT = 256
FORMAT_NAME, VERSION = "saliency-rules", 1

_RULE = re.compile(r"if (.+) then (salient|background)(?: ?\( ?support ([1-9]\d{0,14}) ?\))?")
_CONDITION = re.compile(r"(\w+) ?(>=|<=|>|<) ?(\d{1,3}(?:\.\d+)?)")


@dataclass(frozen=True)
class Rule:
    """Covers a pixel if low <= intensity < high in every map. Bounds of 0 and 256 always hold.

    `salient` is the rule's class, and `support` its number of votes.
    """

    lows: tuple[int, ...]
    highs: tuple[int, ...]
    salient: bool
    support: int


@dataclass(frozen=True)
class RuleSet:
    """Rules, and the detectors whose maps their bounds refer to, in order."""

    detectors: tuple[str, ...]
    rules: tuple[Rule, ...]


def format_rules(rules: RuleSet, comment: str) -> str:
    """Return the file text for `rules`, by class and descending support, after `comment`."""
    lines = [f"# {line}" for line in comment.splitlines()]
    lines += [f"{FORMAT_NAME} {VERSION}", f"detectors {' '.join(rules.detectors)}", ""]
    for rule in sorted(rules.rules, key=lambda rule: (not rule.salient, -rule.support)):
        conditions = []
        for name, low, high in zip(rules.detectors, rule.lows, rule.highs, strict=True):
            conditions += [f"{name} >= {low}"] * (low > 0)
            conditions += [f"{name} < {high}"] * (high < LEVEL_COUNT)
        premise = " AND ".join(conditions) or f"{rules.detectors[0]} >= 0"
        decision = "salient" if rule.salient else "background"
        lines.append(f"IF {premise} THEN {decision} (support {rule.support})")
    return "\n".join([*lines, "end", ""])


def read_rules(path: Path) -> RuleSet:
    """Read the rule file at `path`, or raise WeightsError that names the invalid line."""
    lines = read_lines(path, format_name=FORMAT_NAME, version=VERSION)
    if len(lines) < 2 or not lines[0][1].startswith("detectors "):
        raise WeightsError(f"{path}: expected a line such as 'detectors mdc rc', and then rules")
    detectors = check_detectors(lines[0][0], lines[0][1].replace(",", " ").split()[1:])
    return RuleSet(detectors, tuple(_parse_rule(*entry, detectors) for entry in lines[1:]))


def _parse_rule(location: str, line: str, detectors: tuple[str, ...]) -> Rule:
    match = _RULE.fullmatch(line.replace("≥", ">=").replace("≤", "<="))
    if not match:
        example = "IF mdc >= 140 AND rc < 90 THEN salient (support 12)"
        raise WeightsError(f"{location}: expected a rule such as '{example}'")
    lows, highs = dict.fromkeys(detectors, 0), dict.fromkeys(detectors, LEVEL_COUNT)
    for text in match[1].split(" and "):
        condition = _CONDITION.fullmatch(text)
        if not condition:
            raise WeightsError(f"{location}: {text[:60]!r} is not a condition such as 'mdc >= 140'")
        name, relation, threshold = condition[1], condition[2], float(condition[3])
        if name not in detectors:
            raise WeightsError(f"{location}: {name} is not on the file's detectors line")
        if threshold > LEVEL_COUNT or 0 < threshold < 1:
            raise WeightsError(f"{location}: levels run from 0 to 255, not {condition[3]}")
        cut = math.ceil(threshold) if relation in (">=", "<") else math.floor(threshold) + 1
        if relation.startswith(">"):
            lows[name] = max(lows[name], cut)
        else:
            highs[name] = min(highs[name], cut)
        if lows[name] >= highs[name]:
            raise WeightsError(f"{location}: no level of {name} meets these conditions")
    is_salient, support = match[2] == "salient", int(match[3] or 1)
    return Rule(tuple(lows.values()), tuple(highs.values()), is_salient, support)
