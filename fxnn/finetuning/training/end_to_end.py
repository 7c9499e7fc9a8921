"""Trains all layers at once, toward the float model's outputs."""

import time

import torch

from fxnn.finetuning.training.blocks import early_layers, needs_blocks, train_blocks, train_early_layers
from fxnn.finetuning.training.course import Course
from fxnn.finetuning.training.descent import Descent
from fxnn.finetuning.training.keeper import Keeper
from fxnn.finetuning.training.rebalancing import can_rebalance, rebalanced
from fxnn.finetuning.training.student import Student, batch_size, with_logits

_CHECKS = 16
_PACE_AFTER_BLOCKS = 0.6  # The outputs of few samples cannot steer many weights far.


def train_for_accuracy(course: Course, keeper: Keeper) -> None:
    if has_blocks := needs_blocks(keeper.best.plan.computed, len(course.samples.training)):
        start = keeper.best
        early = early_layers(with_logits(start).plan.computed, len(course.samples.training))
        if course.budget.spent < 1 and can_rebalance(start):
            began = time.monotonic()
            candidate = rebalanced(course, start)
            if early:  # Refitting the late layers will take nearly as long.
                course.budget.set_aside(time.monotonic() - began)
            # On few samples the keeper may refuse it by luck. The noise of the outputs is steadier; classes have none.
            is_quieter = (keeper.offer(candidate).snr_db or 0) > (keeper.at_start.snr_db or 0)
            if is_quieter or keeper.best is candidate:
                start = candidate
        if course.budget.spent < 1 and early:
            train_early_layers(course, keeper, start, early)
        elif course.budget.spent < 1:
            train_blocks(course, keeper, start)
    if course.budget.spent < 1:
        train_end_to_end(course, keeper, _PACE_AFTER_BLOCKS if has_blocks else 1)


def train_end_to_end(course: Course, keeper: Keeper, pace: float) -> None:
    student = Student(keeper.best, course.device)
    lessons = course.teacher.lessons(batch_size(student.model), course.random)
    with torch.no_grad():
        student.centre_on(student.results(next(lessons).inputs))
    descent = Descent(student.weights, course.generator(), pace)
    checks = 0
    for done in course.budget.steps_for(1):
        if done * _CHECKS >= checks + 1:
            checks = int(done * _CHECKS)
            keeper.offer(student.network())
        inputs, targets = next(lessons)
        descent.step(course.teacher.loss(student.outputs(inputs), targets), done)
    keeper.offer(student.network())
