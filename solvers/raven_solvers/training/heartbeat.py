"""Count the batches that this process has worked through, so that a watchdog can see it stall."""

_n_beats = 0


def beat() -> None:
    """Note that one batch has been trained on or scored."""
    global _n_beats
    _n_beats += 1


def n_beats() -> int:
    return _n_beats
