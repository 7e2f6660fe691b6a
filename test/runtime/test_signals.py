"""Real signals, which a process sends to itself at the critical points of the code."""

import subprocess
import sys
from textwrap import dedent, indent

import pytest

PROGRAM = """
import multiprocessing, os
from pathlib import Path
from signal import *
from saliency_ros.io.atomic_output import stage_entries
from saliency_ros.runtime.signals import exit_on_signals, on_interrupt, temporary_directory

def signal_after(name, count=1):
    original, calls = getattr(os, name), []
    def wrapper(*arguments, **options):
        original(*arguments, **options)
        calls.append(None)
        if len(calls) == count:
            raise_signal(SIGINT)
    setattr(os, name, wrapper)

signal(SIGINT, {handler})
with exit_on_signals("interrupted"):
"""
EXPECTED_INTERRUPT = (130, "", "interrupted\n")


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    def run_script(body, handler="default_int_handler"):
        code = PROGRAM.format(handler=handler) + indent(dedent(body), "    ")
        completed = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=60
        )
        return completed.returncode, completed.stdout, completed.stderr

    return run_script


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_signal_in_finaliser_exits_and_cleans_up(run_script, tmp_path, signal_name):
    body = f"""
        class SignalOnDelete:
            def __del__(self):
                raise_signal({signal_name})
        with temporary_directory(Path()) as directory:
            (directory / "partial").touch()
            SignalOnDelete()
            print("continued", flush=True)
    """
    assert run_script(body) == EXPECTED_INTERRUPT
    assert not list(tmp_path.iterdir())


def test_cleanup_completes_despite_second_signal_and_failing_callback(run_script, tmp_path):
    body = """
        with temporary_directory(Path()) as directory, on_interrupt(lambda: 1 / 0):
            (directory / "a").touch(), (directory / "b").touch()
            signal_after("unlink")
            raise_signal(SIGTERM)
    """
    assert run_script(body) == EXPECTED_INTERRUPT
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        (("mkdir", 1), "old"),
        *((("rename", count), "old") for count in (1, 2, 3, 4)),
        (("unlink", 1), "new"),
    ],
)
def test_stage_entries_is_atomic_under_signal(run_script, tmp_path, trigger, expected):
    for name in "ab":
        (tmp_path / name).write_text("old")
    # Before Python 3.11, pathlib binds the functions of os at import.
    body = f"""
        Path.rename = lambda source, target: os.rename(source, target)
        signal_after{trigger}
        previous = [Path("a"), Path("b")]
        with stage_entries(Path(), ["a", "b"], force=True, list_previous=lambda: previous) as root:
            for name in "ab":
                (root / name).write_text("new")
    """
    assert run_script(body) == EXPECTED_INTERRUPT
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "a": expected,
        "b": expected,
    }


def test_signal_in_forked_worker_keeps_parent_temporary_directory(run_script):
    body = """
        with temporary_directory(Path()) as directory:
            context = multiprocessing.get_context("fork")
            worker = context.Process(target=raise_signal, args=[SIGINT])
            worker.start()
            worker.join()
            print(directory.exists())
    """
    assert run_script(body) == (0, "True\n", "")


def test_exit_on_signals_keeps_ignored_sigint_ignored(run_script):
    body = """
        raise_signal(SIGINT)
        print("continued")
        raise_signal(SIGTERM)
    """
    assert run_script(body, handler="SIG_IGN") == (130, "continued\n", "interrupted\n")
