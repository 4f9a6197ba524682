"""Stopping cleanly on a signal. One that the program handles or ignores is left alone."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Windows has no SIGHUP.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def cleanup_on_termination() -> Iterator[None]:
    """SIGTERM or SIGHUP runs the block's `finally` clauses, and then ends the process as usual."""
    received: list[int] = []
    try:
        with _raising(SystemExit, _TERMINATING, received):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Ctrl-C leaves the block as a `KeyboardInterrupt`, whatever a library has turned it into.

    numpy, for one, reports a Ctrl-C during its import as a broken installation.
    """
    received: list[int] = []
    try:
        with _raising(KeyboardInterrupt, [signal.SIGINT], received):
            yield
    except Exception as error:
        if received:
            raise KeyboardInterrupt from error
        raise


@contextmanager
def _raising(error: type[BaseException], numbers: list[int], received: list[int]) -> Iterator[None]:
    def handle(number: int, _: object) -> None:
        received.append(number)
        raise error

    earlier = {}
    try:
        with suppress(ValueError):  # Only the main thread may set handlers.
            for number in numbers:
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    earlier[number] = signal.signal(number, handle)
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
