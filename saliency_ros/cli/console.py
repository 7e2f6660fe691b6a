"""Console output of the commands: results on stdout, everything else on stderr."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

EXIT_DIFFERENT = 1
"""Exit status of a comparison that exceeds its tolerance, or of a missed benchmark target."""
EXIT_FAILED = 2
"""Exit status after an error; argparse uses the same value."""


def print_stderr(text: str) -> None:
    """Print `text` as one line on stderr, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(f"saliency: {' '.join(text.splitlines())}", file=sys.stderr)


def print_stdout(text: str) -> None:
    """Print `text` on stdout, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(text)


def print_table(rows: Sequence[Sequence[str]], *, label_columns: int = 1) -> None:
    """Print `rows`, with the first `label_columns` columns left-aligned and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            cell.ljust(width) if index < label_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print("  ".join(cells).rstrip())


class _DeduplicatingHandler(logging.Handler):
    """Prints each distinct message once, although every subprocess logs it."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        line = ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if line not in self._printed:
            self._printed.add(line)
            print_stderr(line)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the library's log records of level INFO and above while the context is active."""
    logger, handler = logging.getLogger("saliency_ros"), _DeduplicatingHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
