"""Finds the layer normalizations that a converter has spelt out, whose parts need extra bits."""

from fxnn.readers.tflite.flatbuffer import FileGraph, FileOperator

_STARTS = ("MEAN", "SQUARE")
_ROOTS = ("RSQRT", "SQRT")
_PARTS = (*_STARTS, *_ROOTS, "ADD", "SUB", "MUL", "DIV", "NEG", "SQUARED_DIFFERENCE", "RESHAPE")


def inner_operators(graph: FileGraph) -> set[int]:
    """By their numbers. The last of each normalization gives its result, and is not among them."""
    computed = {*graph.inputs, *(index for operator in graph.operators for index in operator.outputs)}
    constant = {operator.outputs[0] for operator in graph.operators if _converts_weights(operator, computed)}
    readers: dict[int, list[int]] = {}
    for number, operator in enumerate(graph.operators):
        for index in operator.inputs:
            readers.setdefault(index, []).append(number)
    inner: set[int] = set()
    for number, operator in enumerate(graph.operators):
        squares = operator.kind == "MUL" and len(set(operator.inputs)) == 1
        if (operator.kind in _STARTS or squares) and number not in inner:
            parts = _parts_from(graph, number, readers, computed - constant)
            if any(graph.operators[part].kind in _ROOTS for part in parts):
                results = {part: graph.operators[part].outputs[0] for part in parts}
                inner |= {part for part, index in results.items() if parts >= set(readers.get(index, [-1]))}
    return inner


def _converts_weights(operator: FileOperator, computed: set[int]) -> bool:
    return operator.kind == "DEQUANTIZE" and computed.isdisjoint(operator.inputs)


def _parts_from(graph: FileGraph, first: int, readers: dict[int, list[int]], computed: set[int]) -> set[int]:
    """The operators that follow from that one, and that read no computed tensor but its source and one another's."""
    known = {*graph.operators[first].inputs[:1], *graph.operators[first].outputs}
    parts = [first]
    for part in parts:
        for number in readers.get(graph.operators[part].outputs[0], []):
            operator = graph.operators[number]
            if operator.kind in _PARTS and number not in parts and computed.intersection(operator.inputs) <= known:
                parts.append(number)
                known.update(operator.outputs)
    return set(parts)
