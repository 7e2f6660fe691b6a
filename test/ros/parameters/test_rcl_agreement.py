"""Compares the parameter file parser with rclpy's."""

import random
import sys

import pytest

from saliency_ros.errors import InputError, SaliencyError
from saliency_ros.ros.parameters.parameter_file import read_node_parameters, read_parameter_file
from saliency_ros.ros.parameters.settings import NodeSettings

pytestmark = pytest.mark.ros
rclpy = pytest.importorskip("rclpy", reason="ROS 2 is not sourced")

from rclpy.impl.implementation_singleton import rclpy_implementation  # noqa: E402

from saliency_ros.ros.node.parameters import declare_settings  # noqa: E402

SECTIONS = """/** /* /rear/** /rear/* /**/saliency /*/saliency saliency /saliency rear/saliency
/rear/saliency rear /rear /rear/ left rear/left /**/left/** planner '**' '*' 1st a-b /sal*"""
TOKENS = """1 0 -3 +4 010 08 0x1F 0o7 1_000 1e-3 1E3 .5 5. -.5e+2 1e999 1e-999 0e9 0x1.8p1 1:30 .inf
-.INF .nan .Nan inf NaN nan(1) infinity 9223372036854775807 9223372036854775808 y Y n N yes No ON
off tRUE true False null ~ ds 2024-01-02 '1' "y" '' "é" [] [1,2] [a,b] [1,2.5] [y,n] [''] [[1],[2]]
{} {a:1} *x 0,5"""
VALUES = [
    *TOKENS.split(),
    "",
    "!!str 5",
    "!!float 5",
    "&x 3",
    "{a: 1, b: {c: 2}}",
    "[{a: 1}]",
    "1\t# tab",
]


@pytest.fixture(scope="module")
def context():
    context = rclpy.Context()
    context.init(args=[])
    # While one node exists, the others need no DDS participant of their own.
    node = rclpy.create_node("keeper", context=context)
    yield context
    node.destroy_node()
    context.shutdown()


def make_random_file(rng):
    lines = []

    def add_section(indent):
        lines.append(f"{indent}{rng.choice(SECTIONS.split()[: rng.choice([10, None])])}:")
        if rng.random() < 0.2:
            for _ in range(rng.randint(1, 2)):
                add_section(indent + "  ")
            return
        lines.append(f"{indent}  ros__parameters:")
        for _ in range(rng.randint(1, 3)):
            lines.append(f"{indent}    {rng.choice('ppqr')}: {rng.choice(VALUES)}")

    for _ in range(rng.randint(1, 3)):
        add_section("")
        lines += ["---"] * (rng.random() < 0.05)
    return rng.choice(["\n", "\r\n"]).join(lines)


def parse_with_rclpy(context, file, namespace):
    argv = ["--ros-args", "--params-file", str(file)]
    try:
        with context.handle:
            node = rclpy_implementation.Node(
                "saliency", namespace, context.handle, argv, False, False
            )
    except (rclpy_implementation.RCLError, rclpy_implementation.RCLInvalidROSArgsError):
        return None
    with node:
        parameters = node.get_parameters(rclpy.Parameter)
    node.destroy_when_not_in_use()
    return {name: repr(parameter.value) for name, parameter in parameters.items()}


def parse_with_package(file, namespace):
    try:
        parameters = read_node_parameters(
            file, f"{namespace}/saliency", NodeSettings, lambda line: None
        )
    except InputError:
        return None
    return {name: repr(value) for name, value in parameters.items()}


def test_parser_agrees_with_rclpy_on_listed_values_and_random_files(tmp_path, context):
    rng, file, outcomes = random.Random(0), tmp_path / "params.yaml", []
    texts = [f"/**:\n  ros__parameters:\n    p: {value}\n    q: 1\n" for value in VALUES]
    for text in texts + [make_random_file(rng) for _ in range(400)]:
        file.write_bytes(text.encode())
        namespace = rng.choice(["", "/rear", "/rear/left"])
        outcomes.append(parse_with_rclpy(context, file, namespace))
        assert parse_with_package(file, namespace) == outcomes[-1], f"in {namespace!r}:\n{text}"
    assert sum(map(bool, outcomes)) > 150
    assert min(outcomes.count(None), outcomes.count({})) > 20


@pytest.mark.parametrize(
    ("values", "namespace", "warning"),
    [
        ("{min_area: 1e-3, rectified: y, detectors: [], max_rate: 5}", "/rear", ""),
        ("{threshold: 0.8, robot_radius: 0.2}", "/rear", "no setting called 'robot_radius'"),
        ("{threshold: 0.8}", "/front", "sets nothing for the node /front/saliency"),
        ("{threshold: '0.8'}", "/rear", ""),
    ],
)
def test_node_and_replay_give_equal_settings_and_warnings(
    tmp_path, context, monkeypatch, capfd, caplog, values, namespace, warning
):
    file = tmp_path / "params.yaml"
    file.write_text(f"/rear/**: {{ros__parameters: {values}}}")
    monkeypatch.setattr(sys, "argv", ["--ros-args", "--params-file", str(file)])
    node = rclpy.create_node("saliency", context=context, namespace=namespace, cli_args=sys.argv)

    def get_result_or_error(read):
        try:
            return read()
        except SaliencyError as error:
            return str(error).removeprefix(f"{file}: ")

    live = get_result_or_error(lambda: declare_settings(node, NodeSettings))
    node.destroy_node()
    assert live == get_result_or_error(lambda: NodeSettings(**read_parameter_file(file, namespace)))
    for log in (capfd.readouterr().err, caplog.text):
        assert warning in log
        assert ("WARN" in log) == bool(warning)
