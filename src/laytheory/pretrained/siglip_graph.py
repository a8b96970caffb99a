"""SigLIP's two towers as ONNX graphs, assembled directly from its safetensors file."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper
from safetensors import safe_open

from laytheory.pretrained.onnx_builder import (
    EXTERNAL_WEIGHTS_FILE,
    MAX_QUANTIZED_WEIGHT,
    RUNTIME_DOMAIN,
    GraphBuilder,
)

_LAYER_COUNT, _HEAD_COUNT, _HIDDEN_SIZE = 12, 12, 768
_EPSILON = 1e-6


def write_tower(weights_path: Path, tower: str, is_quantized: bool, graph_path: Path) -> None:
    """Write the `vision` or `text` tower to `graph_path`, with its weights in a file beside it."""
    with (
        safe_open(weights_path, "np") as source,
        (graph_path.parent / EXTERNAL_WEIGHTS_FILE).open("wb") as weights_file,
    ):
        builder = _SiglipGraphBuilder(source, f"{tower}_model.", weights_file, is_quantized)
        build_tower = _build_vision_tower if tower == "vision" else _build_text_tower
        graph_input, embedding = build_tower(builder)
    builder.save(graph_path, [graph_input], embedding)


class _SiglipGraphBuilder(GraphBuilder):
    """A builder of SigLIP's layers. Each `add_` method returns the name of its output."""

    def __init__(
        self, source: Any, prefix: str, weights_file: BinaryIO, is_quantized: bool
    ) -> None:
        super().__init__(source, prefix, weights_file)
        self._is_quantized = is_quantized

    def add_affine(self, x: str, matrix: NDArray[Any], bias: NDArray[Any]) -> str:
        """Add `x @ matrix.T + bias`, without quantization."""
        return self.add_node("Add", self.add_node("MatMul", x, matrix.T), bias)

    def add_linear(self, x: str, name: str) -> str:
        """Add the linear layer whose weights are stored under `name`."""
        return self.add_projection(
            x, self.read_weight(f"{name}.weight"), self.read_weight(f"{name}.bias")
        )

    def add_projection(self, x: str, matrix: NDArray[Any], bias: NDArray[Any]) -> str:
        """Add `x @ matrix.T + bias`, in 8-bit integers if the graph is quantized."""
        if not self._is_quantized:
            return self.add_affine(x, matrix, bias)
        # Outlier channels and tokens would use up the quantization range. So channel magnitudes are
        # balanced between the activations and the weights, and each token has its own scale.
        channel_scales = (matrix**2).mean(axis=0) ** 0.25
        matrix, x = matrix / channel_scales, self.add_node("Mul", x, channel_scales)
        weight_scales = np.abs(matrix).max(axis=1) / MAX_QUANTIZED_WEIGHT
        quantized = np.rint(matrix.T / weight_scales).astype(np.int8)
        token_scales = self.add_node("ReduceMax", self.add_node("Abs", x), axes=[-1])
        scaled = self.add_node("Div", x, token_scales)
        product = self.add_node(
            "DynamicQuantizeMatMul", scaled, quantized, weight_scales, domain=RUNTIME_DOMAIN
        )
        return self.add_node("Add", self.add_node("Mul", product, token_scales), bias)

    def add_layer_norm(self, x: str, name: str) -> str:
        """Add the layer normalization whose weights are stored under `name`."""
        scale, bias = self.read_weight(f"{name}.weight"), self.read_weight(f"{name}.bias")
        return self.add_node("LayerNormalization", x, scale, bias, epsilon=_EPSILON)

    def add_attention(self, *query_key_value: str | NDArray[Any]) -> str:
        """Add multi-head attention over a projected query, key and value."""
        return self.add_node(
            "MultiHeadAttention", *query_key_value, domain=RUNTIME_DOMAIN, num_heads=_HEAD_COUNT
        )

    def add_feed_forward(self, x: str, norm_name: str, mlp_name: str) -> str:
        """Add a pre-normalized feed-forward block with a residual connection."""
        hidden = self.add_node(
            "FastGelu",
            self.add_linear(self.add_layer_norm(x, norm_name), f"{mlp_name}.fc1"),
            domain=RUNTIME_DOMAIN,
        )
        return self.add_node("Add", x, self.add_linear(hidden, f"{mlp_name}.fc2"))

    def add_encoder(self, tokens: str) -> str:
        """Add position embeddings to `tokens`, followed by all transformer layers."""
        x = self.add_node("Add", tokens, self.read_weight("embeddings.position_embedding.weight"))
        for layer in (f"encoder.layers.{layer_index}" for layer_index in range(_LAYER_COUNT)):
            normalized = self.add_layer_norm(x, f"{layer}.layer_norm1")
            attention_output = self.add_attention(
                *(self.add_linear(normalized, f"{layer}.self_attn.{role}_proj") for role in "qkv")
            )
            x = self.add_node(
                "Add", x, self.add_linear(attention_output, f"{layer}.self_attn.out_proj")
            )
            x = self.add_feed_forward(x, f"{layer}.layer_norm2", f"{layer}.mlp")
        return x


def _build_vision_tower(builder: _SiglipGraphBuilder) -> tuple[onnx.ValueInfoProto, str]:
    """Add the vision tower. Return its input `[1, patch, channel x row x column]` and output."""
    kernel = builder.read_weight("embeddings.patch_embedding.weight").reshape(_HIDDEN_SIZE, -1)
    patches = builder.add_affine(
        "input", kernel, builder.read_weight("embeddings.patch_embedding.bias")
    )
    x = builder.add_layer_norm(builder.add_encoder(patches), "post_layernorm")

    # A learned probe pools the patches by attending to them.
    matrices = np.split(builder.read_weight("head.attention.in_proj_weight"), 3)
    biases = np.split(builder.read_weight("head.attention.in_proj_bias"), 3)
    query = builder.read_weight("head.probe") @ matrices[0].T + biases[0]
    pooled = builder.add_attention(
        query, *(builder.add_projection(x, matrices[index], biases[index]) for index in (1, 2))
    )
    pooled = builder.add_linear(pooled, "head.attention.out_proj")
    graph_input = helper.make_tensor_value_info(
        "input", TensorProto.FLOAT, [1, 196, kernel.shape[1]]
    )
    return graph_input, builder.add_feed_forward(pooled, "head.layernorm", "head.mlp")


def _build_text_tower(builder: _SiglipGraphBuilder) -> tuple[onnx.ValueInfoProto, str]:
    """Add the text tower, and return its input `[phrase, token]` and its last token's output."""
    tokens = builder.add_node(
        "Gather", builder.read_weight("embeddings.token_embedding.weight"), "input"
    )
    x = builder.add_layer_norm(builder.add_encoder(tokens), "final_layer_norm")
    last_token = builder.add_node("Gather", x, np.array([-1]), axis=1)
    graph_input = helper.make_tensor_value_info("input", TensorProto.INT64, ["phrase", 64])
    return graph_input, builder.add_linear(last_token, "head")
