"""Entry point of the `saliency` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from saliency_ros.cli import bench, compare, detect, download, evaluate, label, replay, train
from saliency_ros.cli.console import EXIT_FAILED, log_to_stderr, print_stderr
from saliency_ros.core.settings import MAX_PIXELS
from saliency_ros.errors import SaliencyError
from saliency_ros.runtime.signals import exit_on_signals

COMMANDS = (detect, replay, compare, evaluate, label, train, bench, download)
_EXTRA_BY_MODULE = {
    "skimage": "evaluate",
    "sklearn": "evaluate",
    "py_sod_metrics": "evaluate",
    "matplotlib": "evaluate",
    "distributed": "dask",
    **dict.fromkeys(("torch", "timm", "safetensors", "onnx", "onnxscript", "trimesh"), "train"),
}


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands; each sets `run` to a function of the parsed arguments."""
    description = "Detect objects in images, videos and ROS bags."
    parser = argparse.ArgumentParser(prog="saliency", description=description)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(subparsers)
    return parser


@exit_on_signals("saliency: interrupted")
def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`), and return its exit status."""
    arguments = build_parser().parse_args(argv)
    # OpenCV reads these variables on import. It then rejects an oversized image by its header,
    # and logs nothing, because the commands report unreadable files themselves.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        with log_to_stderr():
            status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (SaliencyError, OSError) as error:
        print_stderr(f"error: {error}")
    except ModuleNotFoundError as error:
        extra = _EXTRA_BY_MODULE.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        command = f"pip install '.[{extra}]'"
        if extra == "evaluate":  # setup.py explains why the extra omits PySODMetrics.
            command += " && pip install --no-deps pysodmetrics"
        print_stderr(f"error: this command requires {error.name}; in the checkout, run: {command}")
    return EXIT_FAILED
