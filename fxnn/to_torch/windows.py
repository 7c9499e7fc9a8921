"""Sums of products, pooling and rearrangements in PyTorch, on tensors with channels last."""

import math

import torch
from torch.nn import functional

from fxnn._support.geometry import Selection, Window

_CONVOLUTIONS = {1: functional.conv1d, 2: functional.conv2d, 3: functional.conv3d}
_MAX_POOLS = {1: functional.max_pool1d, 2: functional.max_pool2d, 3: functional.max_pool3d}


def dot(
    x: torch.Tensor, matrix: torch.Tensor, bias: torch.Tensor | None, window: Window | None, groups: int
) -> torch.Tensor:
    if window and max(window.size) > 1:
        return _convolution(x, matrix, bias, window, groups)
    if window:  # PyTorch 2.13 can crash in the gradient of a strided 1 × 1 convolution.
        x = _padded(x, window, 0)[(slice(None), *(slice(None, None, stride) for stride in window.strides))]
    if groups == 1:
        return functional.linear(x, matrix.T, bias)
    by_group = x.unflatten(-1, (groups, -1)), matrix.unflatten(-1, (groups, -1))
    sums = torch.einsum("...gi,igo->...go", *by_group).flatten(-2)
    return sums if bias is None else sums + bias


def _convolution(
    x: torch.Tensor, matrix: torch.Tensor, bias: torch.Tensor | None, window: Window, groups: int
) -> torch.Tensor:
    rank = len(window.size)
    kernel = matrix.T.contiguous().reshape(matrix.shape[1], *window.size, -1).movedim(-1, 1)
    padding = [before for before, _ in window.padding]
    if any(before != after for before, after in window.padding):
        x, padding = _padded(x, window, 0), [0] * rank
    sums = _CONVOLUTIONS[rank](x.movedim(-1, 1), kernel, bias, window.strides, padding, window.dilation, groups)
    return sums.movedim(1, -1)


def _padded(x: torch.Tensor, window: Window, fill: float) -> torch.Tensor:
    from_last_axis = [0, 0, *(amount for pair in reversed(window.padding) for amount in pair)]
    return functional.pad(x, from_last_axis, value=fill) if window.is_padded else x


def maximum(x: torch.Tensor, window: Window) -> torch.Tensor:
    padded = _padded(x, window, -math.inf).movedim(-1, 1)
    return _MAX_POOLS[len(window.size)](padded, window.size, window.strides, 0, window.dilation).movedim(1, -1)


def total(x: torch.Tensor, window: Window) -> torch.Tensor:
    x = _padded(x, window, 0)
    for axis, (span, stride, gap) in enumerate(zip(window.spans, window.strides, window.dilation), start=1):
        x = x.unfold(axis, span, stride)[..., ::gap].sum(dim=-1)
    return x


def rearranged(x: torch.Tensor, selection: Selection) -> torch.Tensor:
    x = x.permute(0, *(axis + 1 for axis in selection.order))
    for axis, picks in enumerate(selection.picks, start=1):
        if picks != tuple(range(x.shape[axis])):
            with_zero = torch.cat([torch.zeros_like(x.narrow(axis, 0, 1)), x], dim=axis)
            x = with_zero.index_select(axis, torch.tensor(picks, device=x.device) + 1)
    return x
