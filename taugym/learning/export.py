"""Writes a PyTorch module as one ONNX file, and checks the file before it is kept."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from taugym.core.arrays import Array
from taugym.io.files import replacing
from taugym.io.networks import FORMAT_KEY, MODEL_FORMAT, open_network


def export_checked(
    module: torch.nn.Module,
    inputs: dict[str, Array],
    expected: dict[str, Array],
    path: Path,
    tolerance: float,
    metadata: dict[str, str] | None = None,
    free_axes: Sequence[int] = (),
) -> float:
    """Export `module(*inputs)`, and return its largest error on `expected`.

    The file takes any batch size, and any length along the `free_axes`.
    """
    batch: dict[int, Any] = dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)
    batch[0] = torch.export.Dim("batch")
    examples = tuple(torch.from_numpy(value[:2].copy()) for value in inputs.values())
    shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for example in examples:
        shapes[example] = batch
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=list(inputs),
            output_names=list(expected),
            dynamic_shapes=shapes.dynamic_shapes(module, examples),  # type: ignore[no-untyped-call]
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    parts: list[Any] = [graph, *graph.all_nodes(), *graph.inputs, *graph.outputs]
    for part in parts:
        part.metadata_props.clear()  # stack traces, which hold the exporting machine's paths
    program.model.metadata_props.update({FORMAT_KEY: str(MODEL_FORMAT)} | (metadata or {}))
    with replacing(path) as scratch:
        program.save(scratch, external_data=False)
        outputs: Sequence[Array] = open_network(scratch)[0].run(list(expected), inputs)
        pairs = zip(outputs, expected.values(), strict=True)
        error = float(np.max([np.abs(found - wanted).max() for found, wanted in pairs]))
        if not error <= tolerance:
            raise RuntimeError(f"The export differs from PyTorch by {error:.2g}; it was not kept.")
    return error
