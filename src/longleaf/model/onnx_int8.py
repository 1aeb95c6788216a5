"""An ONNX graph at a quarter of its size: the encoder's weights in 8 bits, and its other large tables in 16.

The arithmetic stays in float32. Rounding the activations too would double the speed in a browser, but even with a
scale for each token and channel it changes the label or status of 4% of photos, where this changes under 2%.
"""

import math

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

_BLOCK = 32  # so many weights of one output share a scale, which halves the error of one scale for them all
_SMALLEST_BLOCK = 8  # below it the scales outweigh the gain, as in a first or a depthwise convolution
_FEWEST_VALUES = 4096  # smaller tables are left as they are

Stored = tuple[list[TensorProto], list[NodeProto]]  # tables, and the nodes that make the original from them


def shrink(graph: GraphProto) -> None:
    """Change the graph in place. Its inputs and outputs stay as they are."""
    input_axes, tables, nodes = _input_axes(graph), [], []
    for table in graph.initializer:
        stored: Stored | None = None
        if table.data_type == TensorProto.FLOAT and math.prod(table.dims) >= _FEWEST_VALUES:
            values = to_array(table)
            if table.name in input_axes:
                stored = _in_8_bits(table.name, values, inputs_first=input_axes[table.name] == 0)
            stored = stored or _in_16_bits(table.name, values)
        new_tables, new_nodes = stored or ([table], [])
        tables += new_tables
        nodes += new_nodes
    nodes += graph.node
    for field, parts in ((graph.initializer, tables), (graph.node, nodes)):
        del field[:]
        field.extend(parts)


def _input_axes(graph: GraphProto) -> dict[str, int]:
    """The weights that are applied across a picture, as the head's are not, each with the axis of its inputs."""
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in graph.value_info}
    matrices = {table.name for table in graph.initializer if len(table.dims) == 2}
    axes = {}
    for node in graph.node:
        if node.op_type == "Conv":
            axes[node.input[1]] = 1
        elif node.op_type == "MatMul" and ranks.get(node.input[0], 0) > 2 and node.input[1] in matrices:
            axes[node.input[1]] = 0
    return axes


def _in_8_bits(name: str, weights: np.ndarray, *, inputs_first: bool) -> Stored | None:
    by_output = weights.T if inputs_first else weights
    if (length := math.gcd(by_output[0].size, _BLOCK)) < _SMALLEST_BLOCK:
        return None
    blocks = by_output.reshape(-1, length)
    rounded = (np.abs(blocks).max(1) / 127).astype(np.float16)
    scales = np.nextafter(rounded, np.float16(np.inf))  # up, so that no weight passes 127 steps and no scale is 0
    tables = [
        from_array(np.round(blocks / scales[:, None]).astype(np.int8), f"{name}/steps"),
        from_array(scales, f"{name}/half_scales"),
        from_array(np.array(by_output.shape, np.int64), f"{name}/shape"),
    ]
    nodes = [
        make_node("Cast", [f"{name}/half_scales"], [f"{name}/scales"], to=TensorProto.FLOAT),
        make_node("DequantizeLinear", [f"{name}/steps", f"{name}/scales"], [f"{name}/blocks"], axis=0),
        make_node("Reshape", [f"{name}/blocks", f"{name}/shape"], [f"{name}/by_output" if inputs_first else name]),
    ]
    if inputs_first:
        nodes.append(make_node("Transpose", [f"{name}/by_output"], [name], perm=[1, 0]))
    return tables, nodes


def _in_16_bits(name: str, values: np.ndarray) -> Stored | None:
    if np.abs(values).max() > np.finfo(np.float16).max:
        return None
    table = from_array(values.astype(np.float16), f"{name}/half")
    return [table], [make_node("Cast", [table.name], [name], to=TensorProto.FLOAT)]
