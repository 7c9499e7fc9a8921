"""Signals end fxnn in order, and the programs that it starts end with it."""

import itertools
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Turns a request to terminate into an exception, so that every `with` and `finally` cleans up."""

    def stop(number: int, _: object) -> None:
        for other in numbers:
            signal.signal(other, signal.SIG_IGN)  # A second request must not cut the cleaning short.
        sys.exit(128 + number)

    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]  # nohup's choice stands.
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def deferring_ctrl_c(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C calls `stop` and raises nothing, so that long work can end in order. A third press ends it at once."""
    presses = itertools.count(1)

    def pressed(*_: object) -> None:
        if (count := next(presses)) == 1:
            stop()
        elif count > 2:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, pressed)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def end_with_descendants(process: subprocess.Popen) -> None:
    """GHDL and Verilator do their work in programs of their own. Each is halted before it can start another."""
    import psutil

    family: list[psutil.Process] = []
    with suppress(psutil.Error):
        family.append(psutil.Process(process.pid))
    for member in family:
        with suppress(psutil.Error):
            member.suspend()
            family += member.children()
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    process.wait()
