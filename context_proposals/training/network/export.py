"""The trained network as ONNX: int8 for CPUs, and half precision for GPUs."""

from __future__ import annotations

import io
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch import Tensor, nn

from context_proposals.semantics.layout import BYTES, INPUT, OUTPUTS, STRIDE
from context_proposals.training.network.architecture import Network

# ONNX Runtime 1.12, the last that takes Ubuntu 22.04's NumPy, reads these.
OPSET, IR_VERSION = 13, 8


class _Floats(nn.Module):
    """Channels-first floats in and out, as the quantiser wants them."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return self.network.heads(image)


class _Bytes(_Floats):
    """Channels-last bytes in and out, as `BYTES` defines them. TensorRT can only cast bytes."""

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        step, zero = BYTES[INPUT]
        heads = super().forward((image.float().permute(0, 3, 1, 2) - zero) * step)
        return tuple(
            (head / BYTES[name][0] + BYTES[name][1])
            .round()
            .clamp(0, 255)
            .permute(0, 2, 3, 1)
            .byte()
            for name, head in zip(OUTPUTS, heads, strict=True)
        )


def _traced(module: nn.Module, example: Tensor, rows_axis: int) -> onnx.ModelProto:
    axes = {n: {rows_axis: f"{n}_rows", rows_axis + 1: f"{n}_columns"} for n in BYTES}
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor cannot write opset 13.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            module.eval(),
            (example,),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=list(OUTPUTS),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, images: Iterable[Tensor]) -> None:
        self._images = iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        image = next(self._images, None)
        return None if image is None else {INPUT: Network.packed(image).contiguous().numpy()}


def _expose_bytes(graph: onnx.GraphProto) -> None:
    """Replace the conversions at a quantised graph's ends by transposes to channels last.

    ONNX Runtime works channels last, so these cancel against its own.
    """
    for node in graph.node:
        first = node.op_type == "QuantizeLinear" and node.input[0] == INPUT
        if first or (node.op_type == "DequantizeLinear" and node.output[0] in OUTPUTS):
            order = (0, 3, 1, 2) if first else (0, 2, 3, 1)
            node.CopyFrom(
                onnx.helper.make_node("Transpose", node.input[:1], node.output, perm=order)
            )
    for end in (*graph.input, *graph.output):
        shape = (1, None, None, end.type.tensor_type.shape.dim[1].dim_value or None)
        end.CopyFrom(onnx.helper.make_tensor_value_info(end.name, onnx.TensorProto.UINT8, shape))
    del graph.value_info[:]


def _double_by_copying(graph: onnx.GraphProto, channels: int) -> None:
    """Replace each Resize, which is slow on bytes, by laying each pixel and each row down twice."""
    shape = np.array([1, -1, 0, channels])  # A zero keeps the side.
    graph.initializer.append(onnx.numpy_helper.from_array(shape, "doubled_shape"))
    make, nodes = onnx.helper.make_node, []
    for node in graph.node:
        last, wide, tall, doubled = (f"{node.name}/{step}" for step in range(4))
        copying = [
            make("Transpose", node.input[:1], [last], perm=(0, 2, 3, 1)),
            make("Concat", [last, last], [wide], axis=3),
            make("Concat", [wide, wide], [tall], axis=2),
            make("Reshape", [tall, "doubled_shape"], [doubled]),
            make("Transpose", [doubled], node.output, perm=(0, 3, 1, 2)),
        ]
        nodes += copying if node.op_type == "Resize" else [node]
    read = {name for node in nodes for name in node.input}
    del graph.node[:]
    graph.node.extend(n for n in nodes if n.op_type != "Constant" or n.output[0] in read)


def export_int8(network: Network, images: Iterable[Tensor]) -> bytes:
    """Quantise a network on the CPU, with ranges from normalised (1, 3, H, W) images."""
    fixed = {
        name: [{"scale": np.array(step, np.float32), "zero_point": np.array(zero, np.uint8)}]
        for name, (step, zero) in BYTES.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        floats, path = Path(folder) / "floats.onnx", Path(folder) / "int8.onnx"
        model = _traced(_Floats(network), torch.zeros(1, 3 * STRIDE, 64, 16), 2)
        for node in model.graph.node:
            # The quantiser folds a ReLU away, and gives its output the range of its input.
            if node.op_type == "Relu" and node.output[0] in fixed:
                fixed[node.input[0]] = fixed[node.output[0]]
        onnx.save(model, floats)
        quantization.quant_pre_process(floats, floats, True, skip_symbolic_shape=True)
        quantization.quantize_static(
            floats,
            path,
            _Calibration(images),
            quantization.QuantFormat.QOperator,
            per_channel=True,
            # 7-bit weights: with 8, the sums overflow on x86 processors without VNNI.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"TensorQuantOverrides": fixed, "CalibMovingAverage": True},
        )
        model = onnx.load(path)
    _expose_bytes(model.graph)
    _double_by_copying(model.graph, Network.DEEP)
    model.ir_version = IR_VERSION
    return model.SerializeToString()


def export_half(network: Network) -> bytes:
    model = _traced(_Bytes(network), torch.zeros(1, 64, 16, 3 * STRIDE, dtype=torch.uint8), 1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the float32 number .* will be truncated")
        return convert_float_to_float16(model).SerializeToString()
