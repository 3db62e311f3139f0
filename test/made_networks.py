"""ONNX files with constant outputs, which stand in for detectors."""

import numpy as np
import pytest


def exported(path, outputs, inputs=(("images", 1, (1, 3, 64, 64)),), **metadata):
    """An input is (name, ONNX's type number, shape)."""
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    nodes = [
        make.make_node(
            "Constant", [], [name], value=onnx.numpy_helper.from_array(np.float32(value))
        )
        for name, value in outputs.items()
    ]
    results = [
        make.make_tensor_value_info(name, 1, np.shape(value)) for name, value in outputs.items()
    ]
    graph = make.make_graph(
        nodes, "test", [make.make_tensor_value_info(*i) for i in inputs], results
    )
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)])
    make.set_model_props(model, metadata)
    onnx.save(model, path)
    return str(path)
