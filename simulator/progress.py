"""What the terminal shows while a study runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


def say(text: str) -> None:
    """A line on standard error, as it is."""
    Console(stderr=True).print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """A bar that is moved with a share and a text. It stays as one line; a log file gets only that line.

    It stands still while kernels compile, and then says so.
    """
    from numba.core import event

    class Compiling(event.Listener):
        def on_start(self, _: Any) -> None:
            texts.append("compiling (first use only)")
            bar.update(task, text=texts[-1])

        def on_end(self, _: Any) -> None:
            texts.pop()
            bar.update(task, text=texts[-1])

    def move(share: float, text: str) -> None:
        texts[0] = text
        bar.update(task, completed=share, text=texts[-1])

    name, detail = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[text]}"))
    columns = name, BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), detail
    bar, texts = Progress(*columns, console=Console(stderr=True), refresh_per_second=2), [""]
    task = bar.add_task(title, total=1, text="")
    with bar, event.install_listener("numba:compile", Compiling()):
        yield move
        bar.update(task, completed=1)


def listed(labels: list[str]) -> str:
    """Each once, and no more than fit a line or two."""
    distinct = list(dict.fromkeys(labels))
    return ", ".join(distinct[:8]) + (f" and {len(distinct) - 8:,} more" if len(distinct) > 8 else "")
