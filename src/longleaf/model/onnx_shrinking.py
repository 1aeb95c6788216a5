"""A smaller ONNX file: the encoder's weights in 8 bits, or the largest in 4, and its other large tables in 16.

The arithmetic stays in float32. Rounding the activations too would double the speed in a browser, but even with a
scale for each token and channel it changes the label or status of 4% of photos, where this changes under 2%.
"""

import math

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, load_from_string
from onnx.helper import make_node, make_opsetid
from onnx.numpy_helper import from_array, to_array

_BLOCK = 32  # so many weights of one output share a scale, which halves the error of one scale for them all
_SMALLEST_BLOCK = 8  # below it the scales outweigh the gain, as in a first or a depthwise convolution
_FEWEST_VALUES = 4096  # smaller tables are left as they are
_LEAST_SHARE = 1 / 8  # of the largest matrix, for 4 bits: smaller ones would save little
_RUNTIME_OWN = "com.microsoft"  # the domain of ONNX Runtime's own operators

Stored = tuple[list[TensorProto], list[NodeProto]]  # tables, and the nodes that make the original from them


def shrunk(onnx: bytes, bits: int) -> bytes:
    """In 8 bits it is a quarter of the size. In 4 it is a seventh, and runs only in ONNX Runtime."""
    model = load_from_string(onnx)
    if bits == 4:
        _products_in_4_bits(model.graph)
        model.opset_import.append(make_opsetid(_RUNTIME_OWN, 1))
    shrink(model.graph)
    return model.SerializeToString()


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


def _products_in_4_bits(graph: GraphProto) -> None:
    """`MatMulNBits` unpacks one matrix at a time, so the whole network is never in memory as floats."""
    axes = _input_axes(graph)
    matrices = {table.name: table for table in graph.initializer if axes.get(table.name) == 0}
    fewest = _LEAST_SHARE * max((math.prod(table.dims) for table in matrices.values()), default=0)
    for name, table in matrices.items():
        inputs, outputs = table.dims
        users = [node for node in graph.node if name in node.input]
        is_plain = all(node.op_type == "MatMul" and node.input[1] == name for node in users)
        if not is_plain or inputs % (2 * _BLOCK) or inputs * outputs < fewest:
            continue
        steps, scales, zeros = _in_4_bits(to_array(table).T.reshape(outputs, -1, _BLOCK))
        table.CopyFrom(from_array(_in_pairs(steps), name))
        graph.initializer.extend([from_array(scales, f"{name}/scales"), from_array(_in_pairs(zeros), f"{name}/zeros")])
        shape = {"K": inputs, "N": outputs, "bits": 4, "block_size": _BLOCK}
        for node in users:
            operands = [*node.input, f"{name}/scales", f"{name}/zeros"]
            node.CopyFrom(make_node("MatMulNBits", operands, node.output, domain=_RUNTIME_OWN, **shape))


def _in_4_bits(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Steps from 0 to 15; and for each block the size of a step, and the step that stands for zero."""
    low, high = blocks.min(2, initial=0), blocks.max(2, initial=0)
    scales = np.nextafter(((high - low) / 15).astype(np.float16), np.float16(np.inf)).astype(np.float32)
    zeros = np.round(-low / scales)
    return (np.round(blocks / scales[..., None]) + zeros[..., None]).clip(0, 15), scales, zeros


def _in_pairs(steps: np.ndarray) -> np.ndarray:
    """Two to a byte, the first in its low half."""
    return (steps[..., ::2] + 16 * steps[..., 1::2]).astype(np.uint8)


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
