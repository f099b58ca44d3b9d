"""Losses to a CSV file and TensorBoard, and progress to the terminal."""

import contextlib
import csv
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from rich import progress
from rich.console import Console
lazy from tensorboardX.event_file_writer import EventsWriter
lazy from tensorboardX.proto.event_pb2 import Event, SessionLog
lazy from tensorboardX.summary import scalar

from fetsgan_jax.runtime import hosts

PLAIN_PROGRESS_SECONDS = 15
Loss = tuple[int, str, float]  # a step, a term and its value


@contextlib.contextmanager
def _board(folder: Path, resumed_at: int) -> Iterator[Callable[[list[Loss]], None]]:
    """Its library takes seconds to import wherever PyTorch is installed."""
    folder.mkdir(exist_ok=True)
    # Its SummaryWriter writes from a thread, whose death on a full disk would hang the run.
    with contextlib.closing(EventsWriter(str(folder / "events"))) as board:
        board.write_event(Event(step=resumed_at + 1, session_log=SessionLog(status="START")))

        def write(losses: list[Loss]) -> None:
            for step, term, value in losses:
                summary = scalar(term, value)
                board.write_event(Event(wall_time=time.time(), step=step, summary=summary))
            board.flush()

        yield write


@contextlib.contextmanager
def _table(path: Path, resumed_at: int) -> Iterator[Callable[[list[Loss]], None]]:
    """Rows that a lost stretch of the run wrote are cut."""
    path.touch()
    with path.open("r+", newline="", encoding="utf-8") as file:
        kept = [
            line
            for line in file.readlines()[1:]
            if line.endswith("\n") and int(line.partition(",")[0]) <= resumed_at
        ]
        file.seek(0)
        file.writelines(["step,term,value\n", *kept])
        file.truncate()
        table = csv.writer(file, lineterminator="\n")

        def write(losses: list[Loss]) -> None:
            table.writerows((step, term, f"{value:.6g}") for step, term, value in losses)
            file.flush()

        yield write


@contextlib.contextmanager
def loss_log(
    workdir: Path, resumed_at: int, every: int, tensorboard: bool
) -> Iterator[Callable[[int, dict[str, np.ndarray]], None]]:
    """Gives `record(steps_before, history)`, which logs each step that `every` divides."""
    logs = [_table(workdir / "losses.csv", resumed_at)]
    logs += [_board(workdir / "tensorboard", resumed_at)] if tensorboard else []
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(log) for log in logs if hosts.leads()]

        def record(steps_before: int, history: dict[str, np.ndarray]) -> None:
            losses = [
                (step, term, value)
                for step, values in enumerate(zip(*history.values(), strict=True), steps_before + 1)
                if step % every == 0
                for term, value in zip(history, values, strict=True)
            ]
            for write in writers:
                write(losses)

        yield record


@contextlib.contextmanager
def progress_bar(total: int, done: int, shown: bool) -> Iterator[Callable[[int, str], None]]:
    """Gives `show(step, label)`: a bar on a terminal, and an occasional line in a log file."""
    console = Console(stderr=True, quiet=not shown)
    bar = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        auto_refresh=False,
    )
    task = bar.add_task("compiling", total=total, completed=done)
    printed = time.monotonic()

    def show(step: int, label: str) -> None:
        nonlocal printed
        bar.update(task, completed=step, description=label, refresh=True)
        if not console.is_terminal and time.monotonic() - printed > PLAIN_PROGRESS_SECONDS:
            console.print(bar.get_renderable())
            printed = time.monotonic()

    with bar:
        yield show
