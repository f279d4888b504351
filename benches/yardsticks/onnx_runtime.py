"""From a PyTorch module to a session of ONNX Runtime, in f32 or its dynamic int8."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from onnxruntime import quantization


def export(model: torch.nn.Module, example: dict[str, torch.Tensor], path: Path) -> None:
    """Both axes of each input may vary."""
    path.parent.mkdir(parents=True, exist_ok=True)
    axes = {name: {0: "rows", 1: "columns"} for name in example}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        inputs = tuple(example.values())
        torch.onnx.export(
            model, inputs, path, input_names=list(example), dynamic_axes=axes, dynamo=False
        )


def quantize(graph: Path, path: Path) -> Path:
    logging.getLogger().setLevel(logging.ERROR)
    # The outputs of fused operators have no inferred type.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(graph, path, extra_options=options)
    return path


def session(graph: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(graph, options)


def describe(int8: bool, batch_size: int) -> str:
    return f"ONNX Runtime, {'int8' if int8 else 'f32'}, batches of {batch_size}"
