"""What every kind of training works with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from fxnn.analysis.measuring.tasks import Task
from fxnn.finetuning.budget import Budget
from fxnn.finetuning.samples import Samples
from fxnn.finetuning.training.student import with_logits
from fxnn.finetuning.training.teacher import Teacher
from fxnn.network.quantized import QuantizedNetwork


@dataclass(frozen=True)
class Course:
    samples: Samples
    teacher: Teacher
    budget: Budget
    random: np.random.Generator  # The user's own generators are left alone.
    device: torch.device

    @classmethod
    def of(
        cls, start: QuantizedNetwork, samples: Samples, tasks: Sequence[Task], budget: Budget, seed: int
    ) -> "Course":
        teacher = Teacher(start.model, with_logits(start).output, tasks, samples.training)
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        return cls(samples, teacher, budget, np.random.default_rng(seed), device)

    def seed(self) -> int:
        return int(self.random.integers(1 << 62))

    def generator(self) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(self.seed())


@contextmanager
def training_settings(threads: int | None) -> Iterator[None]:
    """PyTorch's global settings, which are put back afterwards."""
    earlier_threads, earlier_mode = torch.get_num_threads(), torch.get_deterministic_debug_mode()
    fills = torch.utils.deterministic.fill_uninitialized_memory
    torch.set_num_threads(threads or earlier_threads)
    torch.set_deterministic_debug_mode("warn")
    torch.utils.deterministic.fill_uninitialized_memory = False
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(earlier_threads)
        torch.set_deterministic_debug_mode(earlier_mode)
        torch.utils.deterministic.fill_uninitialized_memory = fills
