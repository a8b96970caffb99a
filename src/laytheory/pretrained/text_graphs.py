"""The story readers' encoders as ONNX graphs, with every large product in 8-bit integers.

Each graph takes `tokens[text, token]` and `padding[text, 1, 1, token]`, which is 0 for a real token
and a large negative number otherwise. It returns the last layer's `[text, token, channel]`.
"""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper
from safetensors import safe_open
from scipy.linalg import hadamard

from laytheory.pretrained.onnx_builder import (
    EXTERNAL_WEIGHTS_FILE,
    MAX_QUANTIZED_WEIGHT,
    RUNTIME_DOMAIN,
    GraphBuilder,
)

_ROTATION_BLOCK_SIZE = 64
_ROTATION = (hadamard(_ROTATION_BLOCK_SIZE) / np.sqrt(_ROTATION_BLOCK_SIZE)).astype(np.float32)
_ACTIVATION_SCALE, _ACTIVATION_ZERO_POINT = np.array(1 / 127, np.float32), np.array(128, np.uint8)
_EPSILON = np.array([1e-12], np.float32)
_INPUTS = [
    helper.make_tensor_value_info("tokens", TensorProto.INT64, ["text", "token"]),
    helper.make_tensor_value_info("padding", TensorProto.FLOAT, ["text", 1, 1, "token"]),
]


def write_encoder(weights_path: Path, architecture: str, graph_path: Path) -> None:
    """Write a `t5` or `bert` encoder to `graph_path`, with its weights in a file beside it."""
    with (graph_path.parent / EXTERNAL_WEIGHTS_FILE).open("wb") as weights_file:
        builder = {"t5": _T5GraphBuilder, "bert": _BertGraphBuilder}[architecture](
            _LazyTensorReader(weights_path), "", weights_file
        )
        output = builder.add_encoder()
    builder.save(graph_path, _INPUTS, output)


class _LazyTensorReader(NamedTuple):
    """A reader that reopens the file for each tensor, as an open file keeps them all in memory."""

    path: Path

    def get_tensor(self, name: str) -> NDArray[Any]:
        """Return the tensor `name`."""
        with safe_open(self.path, "np") as source:
            return source.get_tensor(name)


class _TextGraphBuilder(GraphBuilder, ABC):
    """The layers that the T5 and BERT graphs share."""

    @abstractmethod
    def add_encoder(self) -> str:
        """Add all the nodes, and return the name of the output."""

    def add_projections(self, x: str, *names: str) -> list[str]:
        """Add `x @ W.T` for each of the matrices `names`, and return the outputs' names.

        Outlier channels of `x` would use up the 8-bit range. So the product is rewritten as `(x D
        H) @ (W D⁻¹ H).T`, where the diagonal D balances the channel magnitudes between the two
        factors and the orthogonal H spreads each channel over a block. Each token has its own
        scale, so that a text's embedding does not depend on its batch.
        """
        matrices = [self.read_weight(f"{name}.weight") for name in names]
        channel_power = np.mean(
            [(matrix**2).mean(axis=0) / (matrix**2).mean() for matrix in matrices], axis=0
        )
        channel_scales = channel_power**0.25
        blocks = self.add_node(
            "Reshape",
            self.add_node("Mul", x, channel_scales),
            self.add_integers(0, -1, _ROTATION_BLOCK_SIZE),
        )
        rotated = self.add_node("MatMul", blocks, _ROTATION)
        x = self.add_node("Reshape", rotated, self.add_integers(0, -1, len(channel_scales)))
        token_scales = self.add_node(
            "Add", self.add_node("ReduceMax", self.add_node("Abs", x), axes=[-1]), _EPSILON
        )
        quantized = self.add_node(
            "QuantizeLinear",
            self.add_node("Div", x, token_scales),
            _ACTIVATION_SCALE,
            _ACTIVATION_ZERO_POINT,
        )
        return [
            self.add_node(
                "Mul", self._add_quantized_matmul(quantized, matrix / channel_scales), token_scales
            )
            for matrix in matrices
        ]

    def add_embedding_lookup(self, table: NDArray[Any]) -> str:
        """Add a lookup of the input tokens in `table`, which is stored in half precision."""
        rows = self.add_node("Gather", table.astype(np.float16), "tokens")
        return self.add_node("Cast", rows, to=TensorProto.FLOAT)

    def add_positions(self) -> str:
        """Add the position indices, from 0, of shape `[token]`."""
        length = self.add_node(
            "Gather", self.add_node("Shape", "tokens"), self.add_node("Constant", value_int=1)
        )
        zero, one = (self.add_node("Constant", value_int=value) for value in (0, 1))
        return self.add_node("Range", zero, length, one)

    def add_integers(self, *values: int) -> str:
        """Add a constant vector of the integers `values`."""
        return self.add_node("Constant", value_ints=values)

    def add_attention(self, query_key_value: list[str], bias: str, **attributes: Any) -> str:
        """Add multi-head attention, with `bias[text, head, token, token]` added to its scores."""
        inputs = [*query_key_value, "", "", bias]
        return self.add_node("MultiHeadAttention", *inputs, domain=RUNTIME_DOMAIN, **attributes)

    def _add_quantized_matmul(self, quantized: str, matrix: NDArray[Any]) -> str:
        rotated = (matrix.reshape(-1, _ROTATION_BLOCK_SIZE) @ _ROTATION).reshape(matrix.shape)
        weight_scales = np.abs(rotated).max(axis=1) / MAX_QUANTIZED_WEIGHT
        weights = np.rint(rotated.T / weight_scales).astype(np.int8)
        return self.add_node(
            "MatMulIntegerToFloat",
            quantized,
            weights,
            _ACTIVATION_SCALE,
            weight_scales,
            _ACTIVATION_ZERO_POINT,
            domain=RUNTIME_DOMAIN,
        )


class _T5GraphBuilder(_TextGraphBuilder):
    """A builder of the encoder of flan-t5-large."""

    _LAYER_COUNT, _HEAD_COUNT, _MAX_DISTANCE = 24, 16, 128

    def add_encoder(self) -> str:
        x = self.add_embedding_lookup(self.read_weight("shared.weight"))
        bias = self._add_position_bias()
        for layer_index in range(self._LAYER_COUNT):
            attention_layer, feed_forward_layer = (
                f"encoder.block.{layer_index}.layer.{part}" for part in (0, 1)
            )
            normalized = self._add_layer_norm(x, f"{attention_layer}.layer_norm")
            query_key_value = self.add_projections(
                normalized, *(f"{attention_layer}.SelfAttention.{part}" for part in "qkv")
            )
            attention_output = self.add_attention(
                query_key_value, bias, num_heads=self._HEAD_COUNT, scale=1.0
            )
            x = self.add_node(
                "Add",
                x,
                *self.add_projections(attention_output, f"{attention_layer}.SelfAttention.o"),
            )

            normalized = self._add_layer_norm(x, f"{feed_forward_layer}.layer_norm")
            dense = f"{feed_forward_layer}.DenseReluDense"
            gate, value = self.add_projections(normalized, f"{dense}.wi_0", f"{dense}.wi_1")
            hidden = self.add_node(
                "Mul", self.add_node("FastGelu", gate, domain=RUNTIME_DOMAIN), value
            )
            x = self.add_node("Add", x, *self.add_projections(hidden, f"{dense}.wo"))
        return self._add_layer_norm(x, "encoder.final_layer_norm")

    def _add_layer_norm(self, x: str, name: str) -> str:
        scale = self.read_weight(f"{name}.weight")
        return self.add_node("SimplifiedLayerNormalization", x, scale, epsilon=1e-6, axis=-1)

    def _add_position_bias(self) -> str:
        """Add the sum of the relative position bias and the padding mask.

        In each direction, distances under 8 have a bucket each, and the rest share 8 logarithmic
        buckets.
        """
        # An offset is the key's position minus the query's.
        offsets = np.arange(-self._MAX_DISTANCE, self._MAX_DISTANCE + 1)
        distance = np.abs(offsets)
        log_buckets = np.floor(2 + np.log2(np.maximum(distance, 1) ** 2)).astype(int)
        buckets = np.where(distance < 8, distance, np.minimum(log_buckets, 15)) + 16 * (offsets > 0)
        table = self.read_weight(
            "encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        )

        keys = self.add_positions()
        queries = self.add_node("Unsqueeze", keys, self.add_integers(1))
        shifted = self.add_node(
            "Add", self.add_node("Sub", keys, queries), self.add_integers(self._MAX_DISTANCE)
        )
        capped = self.add_node("Min", shifted, self.add_integers(2 * self._MAX_DISTANCE))
        offset_indices = self.add_node("Max", capped, self.add_integers(0))
        return self.add_node(
            "Add", self.add_node("Gather", table[buckets].T, offset_indices, axis=1), "padding"
        )


class _BertGraphBuilder(_TextGraphBuilder):
    """A builder of the encoder of e5-small-v2."""

    _LAYER_COUNT, _HEAD_COUNT = 12, 12

    def add_encoder(self) -> str:
        word_embeddings = self.add_embedding_lookup(
            self.read_weight("embeddings.word_embeddings.weight")
        )
        position_embeddings = self.read_weight("embeddings.position_embeddings.weight")
        position_embeddings = (
            position_embeddings + self.read_weight("embeddings.token_type_embeddings.weight")[0]
        )
        x = self._add_residual_norm(
            word_embeddings,
            self.add_node("Gather", position_embeddings, self.add_positions()),
            "embeddings",
        )
        # Adding zeros along the query axis broadcasts the padding mask to the shape of a bias.
        query_zeros = self.add_node(
            "Transpose", self.add_node("Mul", "padding", 0 * _EPSILON), perm=[0, 1, 3, 2]
        )
        bias = self.add_node("Add", "padding", query_zeros)
        for layer_index in range(self._LAYER_COUNT):
            layer = f"encoder.layer.{layer_index}"
            projection_names = (
                f"{layer}.attention.self.{part}" for part in ("query", "key", "value")
            )
            attention_output = self.add_attention(
                self._add_linear_layers(x, *projection_names), bias, num_heads=self._HEAD_COUNT
            )
            (residual,) = self._add_linear_layers(
                attention_output, f"{layer}.attention.output.dense"
            )
            x = self._add_residual_norm(x, residual, f"{layer}.attention.output")

            (hidden,) = self._add_linear_layers(x, f"{layer}.intermediate.dense")
            (residual,) = self._add_linear_layers(
                self.add_node("Gelu", hidden, domain=RUNTIME_DOMAIN), f"{layer}.output.dense"
            )
            x = self._add_residual_norm(x, residual, f"{layer}.output")
        return x

    def _add_linear_layers(self, x: str, *names: str) -> list[str]:
        return [
            self.add_node("Add", product, self.read_weight(f"{name}.bias"))
            for name, product in zip(names, self.add_projections(x, *names), strict=True)
        ]

    def _add_residual_norm(self, x: str, residual: str, name: str) -> str:
        scale, bias = (self.read_weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self.add_node(
            "LayerNormalization", self.add_node("Add", x, residual), scale, bias, epsilon=1e-12
        )
