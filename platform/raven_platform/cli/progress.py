"""Show the events of work in progress: as a live panel on a terminal, and as lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from raven_platform.cli.estimates import dollars
from raven_platform.cli.output import console, drawn, errors, say, say_facts
from raven_platform.events import Event, Notice, OnEvent, Preparing, TrialChanged, Validated
from raven_reports.formats.table import Table
from raven_reports.report.captions import duration, heading, percent, setting_text
from raven_reports.store import Trial

_RESUMABLE = "Stopped. Repeat the command to go on from the last checkpoints."

_PHASES = {"search": "Search", "confirm": "Confirmation", "ablate": "Runs"}
_SECONDS_BETWEEN_LOG_LINES = 30

Price = Callable[[float, float], float | None]  # dollars for some seconds of some trials at once


@contextmanager
def progress_view(
    on_interrupt: Callable[[], str | None] = lambda: None, price: Price | None = None
) -> Iterator[OnEvent]:
    """Yield a function that shows events, with the price of what is left. Tell how to resume."""
    view = _View(price)
    try:
        with view.live if console.is_terminal else nullcontext():
            yield view.on_event
    except KeyboardInterrupt:
        errors.print(f"\n{on_interrupt() or _RESUMABLE}")
        raise


class _View:
    def __init__(self, price: Price | None) -> None:
        self._price = price
        self.live = Live(Text(), console=console, transient=True, auto_refresh=False)
        self._running: dict[str, TrialChanged] = {}
        self._last_line = time.monotonic()

    def on_event(self, event: Event) -> None:
        match event:
            case Notice(text, ""):
                say(text)
            case Notice(text, label):
                say_facts({label: text})
            case Preparing(description, done, total):
                self._show(f"{description} {done / total:.0%}", done, total)
                if done == total:
                    errors.print(f"{description}: done")
            case Validated(step, steps, metrics):
                if "val/accuracy" in metrics:
                    say(_validation(event))
                self._show("", step, steps)
            case TrialChanged():
                self._on_trial(event)

    def _on_trial(self, event: TrialChanged) -> None:
        self._running[event.name] = event
        if event.trial.state != "running":
            del self._running[event.name]
            say(_ending(event))
        summary = f"{_PHASES[event.trial.phase]} {event.n_ended}/{event.n_trials}"
        if (left := event.seconds_left or 0) >= 1:
            amount = self._price and self._price(left, event.at_once)
            price = f" and {dollars(amount)}" if amount else ""
            summary += f", about {duration(left)}{price} left"
        for best in event.best[:1]:
            summary += f"; best is trial {best.number} at {percent(best.value)}%"
        rows = [(f"{x.share:.0%} done", x.name, x.trial) for x in self._running.values()]
        rows += [(f"best {at + 1}", f"trial {x.number}", x) for at, x in enumerate(event.best)]
        table = Table(
            caption="",
            header=["", "", "Settings", "Validation"],
            rows=[[label, name, _settings(x), percent(x.value)] for label, name, x in rows],
            n_text_columns=3,
        )
        done = event.n_ended + sum(each.share for each in self._running.values())
        self._show(summary, done, event.n_trials, drawn(table))

    def _show(self, summary: str, done: float, total: float, *above: RenderableType) -> None:
        if console.is_terminal:
            bar = ProgressBar(total=total, completed=done, width=60)
            panel = Group(Text(), *above, Text(summary), bar) if done < total else Text()
            self.live.update(panel, refresh=True)
        elif summary and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LOG_LINES:
            self._last_line = time.monotonic()
            errors.print(summary)


def _validation(event: Validated) -> str:
    metrics = event.metrics
    line = f"step {event.step:>{len(str(event.steps))}}  loss {metrics['loss/total']:.3f}"
    if "train/accuracy" in metrics:  # a run of 0.1.0 has none
        line += f"  training {percent(metrics['train/accuracy'])}%"
    line += f"  validation {percent(metrics['val/accuracy'])}%"
    if perplexity := metrics.get("val/codebook_perplexity"):
        line += f"  codebook perplexity {perplexity:.1f}"
    return line


def _ending(event: TrialChanged) -> str:
    trial = event.trial
    if trial.state == "failed":
        return f"{event.name} failed: {event.cause}"
    if trial.state == "excluded" and trial.phase == "ablate":
        return f"{event.name} was started ahead, and waits until a round needs it"
    if trial.state == "excluded":
        return f"{event.name} is left unfinished, because the study no longer has its settings"
    outcome = f"pruned at step {trial.step}" if trial.state == "pruned" else "complete"
    score = f"{percent(trial.value)}% on validation"
    return f"{event.name} {outcome}: {score}  {_settings(trial)}".rstrip()


def _settings(trial: Trial) -> str:
    searched = {} if trial.phase == "ablate" else trial.params
    return " ".join(f"{heading(key)}={setting_text(value)}" for key, value in searched.items())
