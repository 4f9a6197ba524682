"""Letting `finally` blocks run when the process is told to stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Windows has no SIGHUP.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def cleanup_on_termination() -> Iterator[None]:
    """SIGTERM or SIGHUP unwinds the block, and then ends the process as it would have.

    A signal that the program handles or ignores is left alone.
    """
    taken: list[int] = []
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        raise SystemExit(128 + number)

    try:
        with suppress(ValueError):  # Only the main thread may set handlers.
            for number in _SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, unwind)
                    taken.append(number)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
