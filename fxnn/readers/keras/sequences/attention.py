"""Attention, layer normalization, and embeddings of tokens and of positions."""

import functools
import math
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model import operations as ops
from fxnn.model.building.attention import attention, normalized, scaled_for_scores
from fxnn.model.building.builder import Value
from fxnn.model.building.cells import dense
from fxnn.readers.keras.call import Call
from fxnn.readers.keras.lowerings import lowers

HUB_MODULES = ("keras_hub", "keras_nlp")
HUB_LAYERS = ("PositionEmbedding", "SinePositionEncoding", "TokenAndPositionEmbedding")


def _check_sequences(*values: Value) -> None:
    if any(value.rank != 2 for value in values):
        raise FxnnError("attention is supported over one axis of steps. Reshape its inputs to steps and channels.")


def _allowed(call: Call, query: Value, key: Value, *key_masks: Any) -> np.ndarray | None:
    """Which keys each query sees, if not all: (queries, keys), or that for each head."""
    is_causal = any([call.get("causal"), call.get("use_causal_mask")])
    causal = np.tri(query.shape[0], key.shape[0], dtype=bool) if is_causal else None
    masks = [causal, call.mask(call.get("attention_mask"), 2), *(call.mask(each, 1) for each in key_masks)]
    given = [each for each in masks if each is not None]
    return functools.reduce(np.logical_and, given) if given else None


@lowers(
    "MultiHeadAttention",
    "num_heads key_dim value_dim use_bias output_shape use_causal_mask attention_mask key_mask value_mask query_mask",
    inert="dropout seed flash_attention query_shape key_shape value_shape attention_axes",
    attention_axes=(None, 1, [1], [-2]),
)
def _multi_head_attention(call: Call, query: Value, value: Value, key: Value | None = None) -> Value:
    if call.mask(call.get("query_mask"), 1) is not None:
        raise FxnnError("a query_mask is not supported. Leave it out: it changes only the results of the masked steps.")
    key = key or value
    heads = int(call["num_heads"])
    builder = call.builder
    key_channels = int(call["key_dim"])
    value_channels = int(call.get("value_dim", call["key_dim"]))
    _check_sequences(query, key, value)

    def projection(inputs: tuple[int, ...], outputs: tuple[int, ...]) -> ops.Linear:
        kernel = call.weight((*inputs, *outputs)).reshape(math.prod(inputs), -1)
        return dense(kernel, call.weight(outputs).reshape(-1) if call.get("use_bias", True) else None)

    to_query = scaled_for_scores(projection(query.shape[1:], (heads, key_channels)), heads)
    queries = builder.linear(query, to_query, "_query")
    keys = builder.linear(key, projection(key.shape[1:], (heads, key_channels)), "_key")
    values = builder.linear(value, projection(value.shape[1:], (heads, value_channels)), "_value")
    allowed = _allowed(call, query, key, call.get("key_mask"), call.get("value_mask"))
    joined = attention(builder, queries, keys, values, heads, allowed)
    outputs = call.per_axis("output_shape", 1, query.shape[1])
    result = builder.linear(joined, projection((heads, value_channels), outputs))
    return builder.reshape(result, (query.shape[0], *outputs), "_reshape")


@lowers("Attention", "use_scale causal use_causal_mask mask", inert="dropout seed", score_mode=("dot",))
def _attention(call: Call, query: Value, value: Value, key: Value | None = None) -> Value:
    _check_sequences(query, value, key or value)
    if call.get("use_scale"):
        query = call.builder.scale(query, call.weight(()))
    query_mask, key_mask, *_ = call.get("mask") or (None, None)
    result = attention(call.builder, query, key or value, value, allowed=_allowed(call, query, key or value, key_mask))
    kept = call.mask(query_mask, 1)
    return result if kept is None else call.builder.scale(result, kept[:, None].astype(float))


@lowers("LayerNormalization", "axis epsilon center scale")
@lowers("RMSNormalization", "axis epsilon")
def _layer_normalization(call: Call, x: Value) -> Value:
    axes = sorted(map(x.axis, call.per_axis("axis", 1, -1)))
    centres = call.layer.kind == "LayerNormalization"
    x = x.transposed(order := [*(axis for axis in range(x.rank) if axis not in axes), *axes])
    shape = x.shape[x.rank - len(axes) :]
    gamma = call.weight(shape) if call.get("scale", True) else 1
    beta = call.weight(shape) if call.get("center", centres) else 0
    unit = normalized(call.builder, x, len(axes), call.get("epsilon", 1e-3 if centres else 1e-6), centres)
    return call.builder.scale(unit, gamma, beta).transposed(np.argsort(order).tolist())


@lowers("Embedding", "output_dim", inert="input_length")
def _embedding(call: Call, x: Value) -> Value:
    return _embedded(call, x, int(call["input_dim"]), int(call["output_dim"]))


def _embedded(call: Call, x: Value, tokens: int, channels: int, suffix: str = "") -> Value:
    return call.builder.part(ops.Embed(call.weight((tokens, channels))), [x], suffix, is_inner=False)


def _positions(call: Call, x: Value) -> np.ndarray:
    table = call.weight((int(call["sequence_length"]), x.shape[-1]))
    steps = x.shape[-2]
    if steps > len(table):
        raise FxnnError(f"it knows {len(table)} positions, but its input has {steps}. Give the input a fixed length.")
    return table[:steps]


@lowers("PositionEmbedding", "sequence_length", start_index=(0,))
def _position_embedding(call: Call, x: Value) -> Value:
    return call.builder.scale(x, 0, _positions(call, x))


@lowers("SinePositionEncoding", "max_wavelength", start_index=(0,))
def _sine_positions(call: Call, x: Value) -> Value:
    steps = np.arange(x.shape[-2])[:, None]
    channels = np.arange(x.shape[-1])
    angles = steps / call.get("max_wavelength", 10_000) ** (channels // 2 * 2 / len(channels))
    return call.builder.scale(x, 0, np.where(channels % 2, np.cos(angles), np.sin(angles)))


@lowers(
    "TokenAndPositionEmbedding", "vocabulary_size sequence_length embedding_dim", tie_weights=(True,), start_index=(0,)
)
def _tokens_and_positions(call: Call, x: Value) -> Value:
    tokens = _embedded(call, x, int(call["vocabulary_size"]), int(call["embedding_dim"]), "_tokens")
    return call.builder.scale(tokens, offsets=_positions(call, tokens))
