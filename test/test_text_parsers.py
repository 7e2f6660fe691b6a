"""Any content of a parameter, rule or logistic file gives a result or a package exception."""

from pathlib import Path

import pytest

from saliency_ros.compute.weights import MODELS_DIRECTORY
from saliency_ros.errors import InputError, SettingError, WeightsError
from saliency_ros.fusion.logistic import read_logistic
from saliency_ros.fusion.rules.lookup_table import RuleTable
from saliency_ros.fusion.rules.rule_set import read_rules
from saliency_ros.ros.parameters.parameter_file import read_parameter_file

CONFIG = Path(__file__).parents[1] / "config"
PARAMETERS = b"""rear:
  saliency: {ros__parameters: {detectors: [mbs, 'mdc'], min_area: 1e-3, threads: 0x2}}
/**/saliency:
  ros__parameters:
    weights: !!str "a\\x62c"
    rectified: &a y
    qos_overrides: {/image: {depth: 1}}
"""
RULES = b"""saliency-rules 1
detectors mbs mdc rc
IF mdc >= 215 AND rc > 43.5 THEN salient (support 198811)
IF mbs < 86 AND rc <= 129 THEN background
end
"""
EXPECTED_ERRORS = (InputError, SettingError, WeightsError)


def compile_rules(path):
    return RuleTable(read_rules(path))


@pytest.fixture
def make_file_parser(tmp_path, caplog):
    caplog.set_level("ERROR", "saliency_ros")

    def make_parser(read):
        def parse(content):
            (tmp_path / "file").write_bytes(content)
            read(tmp_path / "file")

        return parse

    return make_parser


@pytest.mark.parametrize(
    ("read", "sample", "count"),
    [
        (read_parameter_file, PARAMETERS, 1500),
        (read_parameter_file, (CONFIG / "saliency.yaml").read_bytes(), 300),
        (compile_rules, RULES, 1000),
        (read_logistic, (MODELS_DIRECTORY / "default.pixelwise").read_bytes(), 1000),
    ],
    ids=["parameters", "shipped parameters", "rules", "logistic"],
)
def test_parser_with_corrupted_file_parses_or_raises_package_error(
    make_file_parser, run_fuzzer, read, sample, count
):
    assert run_fuzzer(make_file_parser(read), sample, EXPECTED_ERRORS, count, len(sample)) == {
        "parsed",
        "rejected",
    }


def make_parameter_file(text):
    return f"/**:\n  ros__parameters:\n    {text}"


OVERSIZED = {
    "nested lists": (read_parameter_file, make_parameter_file("a: " + "[" * 400_000)),
    "nested keys": (read_parameter_file, "{a: " * 200_000),
    "digits": (read_parameter_file, make_parameter_file("threads: " + "1" * 500_000)),
    "zeros": (read_parameter_file, make_parameter_file("threads: " + "0" * 500_000 + "x")),
    "exponent": (read_parameter_file, make_parameter_file("threshold: 0x1p" + "9" * 5000)),
    "wildcards": (read_parameter_file, f"? {'/**' * 100_000}\n: {{ros__parameters: {{a: 1}}}}"),
    "escape": (read_parameter_file, make_parameter_file(r'weights: "\UFFFFFFFF"')),
    "size": (read_parameter_file, "#" * 2_000_000),
    "conditions": (read_rules, RULES.decode().replace("215", "215 THEN x" * 300_000)),
    "support": (read_rules, RULES.decode().replace("198811", "9" * 5000)),
    "detectors": (read_rules, RULES.decode().replace("mbs ", "mbs " * 500_000, 1)),
    "weight": (read_logistic, "saliency-pixelwise 1\nbias nan\nmdc 1e999\nend"),
}


@pytest.mark.parametrize("case", OVERSIZED)
def test_parser_with_oversized_input_rejects_it_within_resource_limits(
    make_file_parser, run_fuzzer, case
):
    read, text = OVERSIZED[case]

    sample = b"placeholder for a valid file"

    def parse(content):
        if content != sample:
            make_file_parser(read)(text.encode())

    assert run_fuzzer(parse, sample, EXPECTED_ERRORS, 1) == {"rejected"}
