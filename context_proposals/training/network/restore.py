"""A shipped network as PyTorch again, to go on training it."""

from __future__ import annotations

import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor, nn

from context_proposals.training.network.architecture import Network


@torch.no_grad()
def restore(half: bytes, images: Tensor) -> Network:
    """From the half-precision ONNX file, and normalised (N, 3, H, W) images like the new data.

    The export folded each batch normalisation into its convolution. Each now takes the images'
    statistics, with the scale and shift that undo them, so the outputs stay as they were.
    """
    graph = onnx.load_from_string(half).graph
    tensors = {tensor.name: torch.tensor(to_array(tensor)).float() for tensor in graph.initializer}
    # The export names a node after its module's path: /layer2/layer2.0/conv1/Conv.
    folded = {
        _module_path(node.name): [tensors[name] for name in node.input[1:]]
        for node in graph.node
        if node.op_type == "Conv"
    }
    network, biases = Network().eval(), {}
    for name, module in network.named_modules():
        if isinstance(module, nn.Conv2d):
            weight, bias = folded[name]
            module.weight.copy_(weight)
            if module.bias is not None:
                module.bias.copy_(bias)
        elif isinstance(module, nn.BatchNorm2d):
            biases[module] = bias  # Each follows its convolution.

    def adopt(norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance)
        norm.weight.copy_((variance + norm.eps).sqrt())
        norm.bias.copy_(mean + biases[norm])

    hooks = [norm.register_forward_pre_hook(adopt) for norm in biases]
    network(images)
    for hook in hooks:
        hook.remove()
    return network


def _module_path(node: str) -> str:
    """In a node's name, a numbered child repeats its parent's."""
    return ".".join(step.rsplit(".", 1)[-1] for step in node.split("/")[1:-1])
