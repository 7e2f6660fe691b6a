import numpy as np
import pytest

from saliency_ros.compute.weights import MODELS_DIRECTORY
from saliency_ros.errors import InputError
from saliency_ros.io.atomic_output import remove_files, stage_entries, stage_file


def write_staged(target, text, force=False, before_commit=lambda: None):
    with stage_file(target, force=force, is_replaceable=lambda file: True) as path:
        path.write_text(text)
        before_commit()


def raise_interrupt():
    raise KeyboardInterrupt


def test_stage_file_replaces_existing_output_only_with_force(tmp_path):
    target = tmp_path / "new" / "a.txt"
    write_staged(target, "first")
    with pytest.raises(InputError, match="--force"):
        write_staged(target, "second")
    assert target.read_text() == "first"
    write_staged(target, "third", force=True)
    assert target.read_text() == "third"


def test_stage_file_when_interrupted_leaves_only_previous_output(tmp_path):
    write_staged(tmp_path / "a.txt", "first")
    with pytest.raises(KeyboardInterrupt):
        write_staged(tmp_path / "a.txt", "second", force=True, before_commit=raise_interrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_stage_file_keeps_output_of_concurrent_run(tmp_path):
    target = tmp_path / "a.txt"
    with pytest.raises(InputError, match="--force"):
        write_staged(target, "slow", before_commit=lambda: write_staged(target, "quick"))
    assert target.read_text() == "quick"


def write_files(directory, names, text):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def read_tree(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() or not any(path.iterdir())]
    return {str(path.relative_to(directory)): path.is_file() and path.read_text() for path in paths}


def test_stage_entries_with_force_removes_only_previous_output(tmp_path):
    old_names, user_names = ["masks/a", "masks/video/0", "list"], ["masks/notes", "sibling"]
    write_files(tmp_path, old_names, "old")
    write_files(tmp_path, user_names, "user")
    previous = [tmp_path / name for name in ("masks/../sibling", "sibling", *old_names)]

    def write_entries(*names):
        with stage_entries(
            tmp_path, ["masks", "list"], force=True, list_previous=lambda: previous
        ) as staging:
            write_files(staging, names, "new")

    before = read_tree(tmp_path)
    with pytest.raises(InputError, match="notes exists and is not an output"):
        write_entries("masks/a", "masks/notes", "list")
    assert read_tree(tmp_path) == before
    write_entries("masks/a", "list")
    assert read_tree(tmp_path) == {
        "masks/a": "new",
        "list": "new",
        **dict.fromkeys(user_names, "user"),
    }


@pytest.mark.parametrize("name", ["default.rules", "default.pixelwise", "multilevel.npz"])
def test_stage_file_with_force_replaces_model_or_empty_file(tmp_path, name):
    for content in ((MODELS_DIRECTORY / name).read_bytes(), b""):
        (tmp_path / name).write_bytes(content)
        with stage_file(tmp_path / name, force=True) as path:
            path.write_text("new")
        assert read_tree(tmp_path) == {name: "new"}


@pytest.mark.parametrize("force", [False, True])
def test_stage_file_never_replaces_user_file(tmp_path, force):
    np.savez(tmp_path / "data.npz", np.arange(3))
    (tmp_path / "index.html").write_text("<title>Notes on saliency-rules 1</title>")
    for file in list(tmp_path.iterdir()):
        with pytest.raises(InputError, match="is not an output"), stage_file(file, force=force):
            pytest.fail("the block must not run")


def test_remove_files_removes_directory_only_if_empty(tmp_path):
    write_files(tmp_path, ["a/run", "b/run", "b/notes"], "x")
    for name in "ab":
        remove_files(tmp_path / name, ["run", "never written"])
    assert read_tree(tmp_path) == {"b/notes": "x"}


def test_stage_file_rejects_directory_target(tmp_path):
    with pytest.raises(InputError, match="is a directory"):
        write_staged(tmp_path, "x", force=True)
