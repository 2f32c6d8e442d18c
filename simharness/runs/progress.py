"""Progress bars."""

import contextlib
from collections.abc import Callable, Iterator

Advance = Callable[[], None]
Progress = Callable[[str, int], contextlib.AbstractContextManager[Advance]]


def no_progress(label: str, total: int) -> contextlib.AbstractContextManager[Advance]:
    return contextlib.nullcontext(lambda: None)


@contextlib.contextmanager
def progress_bar(label: str, total: int) -> Iterator[Advance]:
    """On standard error, and only in a terminal."""
    from rich import console, progress

    errors = console.Console(stderr=True)
    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
