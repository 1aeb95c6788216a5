"""Progress bars and remarks, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

# In a notebook, Rich would make a block of HTML of each remark, and draw no bar unless ipywidgets is installed.
_IN_NOTEBOOK = Console().is_jupyter
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False)
shows_bars = ContextVar("shows_bars", default=True)  # a thread that works in the background turns them off


def printable(text: str) -> str:
    """Spell out control characters, so that a file or class name cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def remark(text: str) -> None:
    console.print(printable(text))


@contextmanager
def bar(description: str, total: int, *, done: int = 0) -> Iterator[Callable[[int], object]]:
    """Yield a function that moves a bar on by so many units."""
    if not shows_bars.get():
        yield lambda units: None
        return
    if _IN_NOTEBOOK:
        from tqdm import tqdm  # redraws its line with a carriage return alone, which every notebook understands

        with tqdm(desc=description, total=total, initial=done, mininterval=0.5, disable=console.quiet) as line:
            yield line.update
        return
    columns = (
        TextColumn("{task.description:<24}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=console, refresh_per_second=2, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=total, completed=done)
        yield lambda units: progress.advance(task, units)
