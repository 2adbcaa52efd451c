"""Turning a DeBERTa classifier's safetensors into an ONNX network with 8-bit weights, without PyTorch.

The network reads one pair of texts at a time, so it has no padding and no mask. The weights come from the model's
makers, and nothing that they wrote is run.
"""

import itertools
import math
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from pydantic import BaseModel
from safetensors import safe_open

Array: TypeAlias = NDArray[Any]
_CONTRIBUTED = "com.microsoft"
_LEVELS = 64  # Of a weight, each side of zero. With more, the sums overflow on processors that lack VNNI.


class Architecture(BaseModel):
    """What is needed of config.json. The literals are the choices that DeBERTa-v3 and mDeBERTa-v3 make."""

    model_type: Literal["deberta-v2"]
    hidden_act: Literal["gelu"]
    relative_attention: Literal[True]
    share_att_key: Literal[True]
    position_biased_input: Literal[False]
    norm_rel_ebd: Literal["layer_norm"]
    type_vocab_size: Literal[0]
    conv_kernel_size: Literal[0] = 0
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    position_buckets: int
    max_position_embeddings: int
    layer_norm_eps: float


def network_of(architecture: Architecture, weights: Path) -> bytes:
    """An ONNX model from `input_ids`, of the shape [1, tokens], to `logits`."""
    with safe_open(weights, "numpy") as tensors:
        return _Builder(architecture, tensors).build()


class _Builder:
    def __init__(self, architecture: Architecture, tensors: Any) -> None:
        self._shape, self._tensors = architecture, tensors
        self._head_size = architecture.hidden_size // architecture.num_attention_heads
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._names = (f"t{number}" for number in itertools.count())

    def build(self) -> bytes:
        ids = self._op("Squeeze", "input_ids", [0])
        table = self._tensors.get_tensor("deberta.embeddings.word_embeddings.weight").astype(np.float16)
        states = self._op("Cast", self._op("Gather", table, ids), to=TensorProto.FLOAT)
        states = self._normalised(states, "deberta.embeddings.LayerNorm")
        distances = self._distances(self._op("Shape", ids))
        for number in range(self._shape.num_hidden_layers):
            states = self._layer(states, f"deberta.encoder.layer.{number}", distances)
        pooled = self._op("Gelu", self._exact(self._op("Gather", states, [0]), "pooler.dense"))
        self._nodes.append(helper.make_node("Identity", [self._exact(pooled, "classifier")], ["logits"]))
        graph = helper.make_graph(
            self._nodes,
            "deberta",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, "labels"])],
            self._constants,
        )
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIBUTED, 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString())

    def _distances(self, length: str) -> tuple[str, str, str]:
        """The buckets of distance that a text of this length has; and which of them each pair of tokens is in.

        The second is by the token that attends, and the third by the token that is attended to.
        """
        most, span = self._shape.max_position_embeddings, self._shape.position_buckets
        apart, near = np.subtract.outer(np.arange(most), np.arange(most)), span // 2
        far = np.ceil(np.log(np.maximum(abs(apart), near) / near) / math.log((most - 1) / near) * (near - 1)) + near
        every = np.clip(np.where(abs(apart) <= near, apart, far * np.sign(apart)) + span, 0, 2 * span - 1)
        buckets = self._op("Slice", every.astype(np.int32), [0, 0], self._op("Concat", length, length, axis=0))
        low, high = (self._op(extreme, buckets, keepdims=0) for extreme in ("ReduceMin", "ReduceMax"))
        used = self._op("Range", low, self._op("Add", high, np.int32(1)), np.int32(1))
        own, heads = self._op("Sub", buckets, low), [self._shape.num_attention_heads, 1, 1]
        return used, self._op("Expand", own, heads), self._op("Expand", self._op("Transpose", own), heads)

    def _layer(self, states: str, name: str, distances: tuple[str, str, str]) -> str:
        attended = self._linear(self._attention(states, name, distances), f"{name}.attention.output.dense")
        states = self._normalised(self._op("Add", attended, states), f"{name}.attention.output.LayerNorm")
        wide = self._op("Gelu", self._linear(states, f"{name}.intermediate.dense"))
        added = self._op("Add", self._linear(wide, f"{name}.output.dense"), states)
        return self._normalised(added, f"{name}.output.LayerNorm")

    def _attention(self, states: str, layer: str, distances: tuple[str, str, str]) -> str:
        """A score is the sum of three: content to content, content to distance, and distance to content."""
        used, by_query, by_key = distances
        names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        split = [0, self._shape.num_attention_heads, self._head_size]
        query, key, value = (
            self._op("Transpose", self._op("Reshape", self._linear(states, name), split), perm=[1, 0, 2])
            for name in names
        )

        def with_distance(content: str, projection: str, buckets: str) -> str:
            projected = self._op("Gather", self._projected_distances(projection), used, axis=1)
            return self._op("GatherElements", self._times_transposed(content, projected), buckets, axis=2)

        from_keys = self._op("Transpose", with_distance(key, names[0], by_key), perm=[0, 2, 1])
        from_queries = with_distance(query, names[1], by_query)
        scores = self._op("Sum", self._times_transposed(query, key), from_queries, from_keys)
        mixed = self._op("MatMul", self._op("Softmax", scores), value)
        return self._op("Reshape", self._op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])

    def _times_transposed(self, left: str, right: str) -> str:
        scale = 1 / math.sqrt(3 * self._head_size)
        return self._op("FusedMatMul", left, right, domain=_CONTRIBUTED, transB=1, alpha=scale)

    def _projected_distances(self, projection: str) -> Array:
        """[head, bucket, size]. They do not depend on the text, so they are worked out here, once."""
        table = self._tensor("deberta.encoder.rel_embeddings.weight")
        table = table - table.mean(-1, keepdims=True)
        table /= np.sqrt(table.var(-1, keepdims=True) + self._shape.layer_norm_eps)
        table *= self._tensor("deberta.encoder.LayerNorm.weight")
        table += self._tensor("deberta.encoder.LayerNorm.bias")
        table = table @ self._tensor(f"{projection}.weight").T + self._tensor(f"{projection}.bias")
        return table.reshape(len(table), -1, self._head_size).transpose(1, 0, 2)

    def _linear(self, states: str, name: str) -> str:
        """In 8 bits. Each token is scaled by itself, since a few have values that would drown out all the others'."""
        weight = self._tensor(f"{name}.weight").T
        step = np.maximum(abs(weight).max(axis=0), np.float32(1e-9)) / _LEVELS
        size = self._op("ReduceMax", self._op("Abs", states), [1])
        scaled, rounded = self._op("Div", states, size), np.round(weight / step).astype(np.int8)
        product = self._op("DynamicQuantizeMatMul", scaled, rounded, step, domain=_CONTRIBUTED)
        return self._op("Add", self._op("Mul", product, size), self._tensor(f"{name}.bias"))

    def _exact(self, states: str, name: str) -> str:
        return self._op("Gemm", states, self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias"), transB=1)

    def _normalised(self, states: str, name: str) -> str:
        scale, bias = self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")
        return self._op("LayerNormalization", states, scale, bias, epsilon=self._shape.layer_norm_eps)

    def _tensor(self, name: str) -> Array:
        return np.asarray(self._tensors.get_tensor(name), np.float32)

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its result's name. An input is such a name, or else a constant."""
        named = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = next(self._names)
        self._nodes.append(helper.make_node(kind, named, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = next(self._names)
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
