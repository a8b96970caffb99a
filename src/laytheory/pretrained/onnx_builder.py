"""Assembly of an ONNX graph directly from a safetensors file, without PyTorch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

RUNTIME_DOMAIN = "com.microsoft"
EXTERNAL_WEIGHTS_FILE = "weights.bin"
# Weights are quantized to seven bits. With eight, the sums overflow on processors that lack VNNI.
MAX_QUANTIZED_WEIGHT = 63
_PAGE_SIZE = 4096


class GraphBuilder:
    """A builder that writes each weight to disk at once, so the model is never all in memory.

    Args:
        source: An open safetensors file.
        prefix: The prefix of the tensor names in `source`.
        weights_file: The file `EXTERNAL_WEIGHTS_FILE` beside the graph, open for writing.
    """

    def __init__(self, source: Any, prefix: str, weights_file: BinaryIO) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._source, self._prefix, self._weights_file = source, prefix, weights_file

    def read_weight(self, name: str) -> NDArray[Any]:
        """Return the tensor whose name, after the prefix, is `name`."""
        return self._source.get_tensor(self._prefix + name)

    def add_node(self, op_type: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add a node whose `inputs` are value names or constants, and return its output's name."""
        input_names = [
            operand if isinstance(operand, str) else self._add_constant(operand)
            for operand in inputs
        ]
        output = f"{op_type}{len(self._nodes)}"
        self._nodes.append(helper.make_node(op_type, input_names, [output], **attributes))
        return output

    def save(self, graph_path: Path, inputs: Sequence[onnx.ValueInfoProto], output: str) -> None:
        """Write the graph, with its `inputs` and the value named `output`, to `graph_path`."""
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        onnx.save(
            helper.make_model(
                helper.make_graph(self._nodes, graph_path.stem, inputs, outputs, self._constants),
                opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_DOMAIN, 1)],
                ir_version=9,
            ),
            graph_path,
        )

    def _add_constant(self, values: NDArray[Any]) -> str:
        """Append `values` to the weights file at a page boundary, and return their name."""
        name = f"constant{len(self._constants)}"
        data_type = helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor = TensorProto(name=name, data_type=data_type, dims=values.shape)
        tensor.data_location = TensorProto.EXTERNAL
        offset = self._weights_file.seek(-self._weights_file.tell() % _PAGE_SIZE, 1)
        length = self._weights_file.write(values.tobytes())
        external_data = {"location": EXTERNAL_WEIGHTS_FILE, "offset": offset, "length": length}
        for key, value in external_data.items():
            tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return name
