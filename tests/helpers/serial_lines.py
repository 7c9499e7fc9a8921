"""Stand-ins for the line to a board."""

import os
import select
import threading
from contextlib import contextmanager

import numpy as np
import pytest


class Lossy:
    """Drops or corrupts a byte now and then, in both directions."""

    def __init__(self, line, share):
        self.name, self.delay, self.now = line.name, line.delay, line.now
        self._line, self._share, self._random = line, share, np.random.default_rng(0)

    def _spoilt(self, content):
        dice = self._random.random(len(content)) / self._share
        return bytes(byte ^ 0x24 * (roll < 1) for byte, roll in zip(content, dice) if roll > 0.5)

    def write(self, content):
        self._line.write(self._spoilt(content))

    def read(self, seconds):
        return self._spoilt(self._line.read(seconds))


@contextmanager
def terminal(answer):
    """A pseudo-terminal, whose far end sends what `answer` gives for the bytes that have come."""
    far, near = pytest.importorskip("pty").openpty()
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            if select.select([far], [], [], 0.01)[0]:
                os.write(far, answer(os.read(far, 4096)))

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield os.ttyname(near)
    finally:
        stop.set()
        thread.join()
        os.close(far)
        os.close(near)
