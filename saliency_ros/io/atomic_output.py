"""Atomic output. `force` replaces only the files that an earlier run wrote."""

import errno
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from saliency_ros.errors import InputError, OutputError
from saliency_ros.runtime.signals import on_interrupt, temporary_directory

# Signatures near the start of rule, logistic, weights and report files.
_OUTPUT_SIGNATURES = re.compile(
    rb"(?im:^(\xef\xbb\xbf)?[ \t]*saliency-(rules|pixelwise)[ \t]+\d)"
    rb"|(?s:\APK\x03\x04.{26}manifest\.npy)"
    rb"|<title>Saliency scores on "
)

_NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_Move = tuple[Path, Path]


def _has_output_signature(file: Path) -> bool:
    with file.open("rb") as stream:
        return bool(_OUTPUT_SIGNATURES.search(stream.read(1 << 16)))


@contextmanager
def stage_file(
    target: Path, *, force: bool, is_replaceable: Callable[[Path], bool] = _has_output_signature
) -> Iterator[Path]:
    """Yield a temporary path, which is moved to the file `target` if the block succeeds.

    `force` replaces an empty file, or one for which `is_replaceable` is true: by default, a model
    or a report.
    """
    if target.is_dir():
        raise InputError(f"{target} is a directory; the output must be a file")

    def list_previous() -> list[Path]:
        is_previous = target.is_file() and (not target.stat().st_size or is_replaceable(target))
        return [target] if is_previous else []

    parent, name = target.parent, target.name
    with stage_entries(parent, [name], force=force, list_previous=list_previous) as staging:
        yield staging / name


@contextmanager
def stage_entries(
    directory: Path,
    names: Sequence[str],
    *,
    force: bool,
    list_previous: Callable[[], Sequence[Path]],
) -> Iterator[Path]:
    """Yield a staging directory, whose entries `names` move into `directory` on success.

    `list_previous` returns the files that an earlier run may have written, which `force` removes.
    No other file is changed, even inside `names`. The last listed file marks a complete output: it
    is removed first and moved in last. A conflict with one of `names` raises InputError before the
    block runs.
    """
    _list_removable(directory, names, list_previous, force)
    with ExitStack() as stack:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            temporary = stack.enter_context(temporary_directory(directory, ".partial-"))
        except OSError as error:
            cause = "it is a file" if directory.is_file() else error.strerror
            raise InputError(f"cannot write in {directory}: {cause}") from error
        staging = temporary / "new"
        staging.mkdir()
        try:
            yield staging
        except OSError as error:
            if error.errno not in _NO_SPACE_ERRORS:
                raise
            raise OutputError(f"cannot write in {directory}: {error.strerror}") from error
        # A concurrent run may have finished since the first check.
        previous = _list_removable(directory, names, list_previous, force)
        removed, moves = set(previous), list[_Move]()
        for name in names:
            moves += _iter_moves(staging / name, directory / name, removed)
        moves.sort(key=lambda move: move[1] in previous[-1:])
        _move_all([(old, temporary / str(i)) for i, old in enumerate(reversed(previous))] + moves)
    _remove_empty_parents(previous, directory)


def remove_files(directory: Path, names: Iterable[str]) -> None:
    """Remove the files `names` from `directory`, and `directory` itself if it is then empty."""
    files = [directory / name for name in names]
    for file in files:
        file.unlink(missing_ok=True)
    _remove_empty_parents(files, directory.parent)


def _list_removable(
    directory: Path, names: Sequence[str], list_previous: Callable[[], Sequence[Path]], force: bool
) -> list[Path]:
    """Return the previous output's files, or raise InputError if `names` cannot be written."""
    existing = [directory / name for name in names if os.path.lexists(directory / name)]
    # An edited manifest must not remove files outside `names`.
    previous = [
        file
        for file in (list_previous() if existing else ())
        if file.is_file()
        and any(
            file.is_relative_to(entry) and ".." not in file.relative_to(entry).parts
            for entry in existing
        )
    ]
    for entry in existing:
        if not entry.is_dir() and entry not in previous:
            raise _make_conflict_error(entry)
    if existing and not force:
        raise InputError(f"{existing[0]} exists; pass --force to replace it")
    return list(dict.fromkeys(previous))


def _iter_moves(source: Path, target: Path, removed: Collection[Path]) -> Iterator[_Move]:
    if source.is_dir() and target.is_dir():
        for child in sorted(source.iterdir()):
            yield from _iter_moves(child, target / child.name, removed)
    elif source.exists():
        if os.path.lexists(target) and target not in removed:
            raise _make_conflict_error(target)
        yield source, target


def _make_conflict_error(path: Path) -> InputError:
    return InputError(
        f"{path} exists and is not an output of this command, so --force does not replace it; "
        "move it, or choose another output path"
    )


def _move_all(moves: list[_Move]) -> None:
    done: list[_Move] = []

    def undo() -> None:
        for source, target in reversed(done):
            if not os.path.lexists(source):
                shutil.move(target, source)

    with on_interrupt(undo):
        try:
            for source, target in moves:
                done.append((source, target))
                shutil.move(source, target)  # The target may be on another file system.
        except BaseException:
            undo()
            raise


def _remove_empty_parents(files: Iterable[Path], root: Path) -> None:
    parents = {root / parent for file in files for parent in file.relative_to(root).parents}
    for directory in sorted(parents - {root}, reverse=True):
        with suppress(OSError):
            directory.rmdir()
