"""`export`: write a model as one ONNX file, after proving that the file answers as torch does."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ternedge.errors import TernedgeError
from ternedge.files import PathLike, replacing
from ternedge.format.manifest import Manifest, TensorSpec
from ternedge.format.probes import probe_inputs
from ternedge.format.schema import Schema
from ternedge.graph.exactness import output_tolerances
from ternedge.graph.summaries import Summary, summarise_file
from ternedge.graph.writing import file_content
from ternedge.nn.calls import checked_example
from ternedge.nn.finalization import DynamicAxes, finalize
from ternedge.nn.finalized import FinalizedModel
from ternedge.nn.records import finalized_records
from ternedge.nn.self_checks import make_self_check
from ternedge.nn.ternary_mlp import finalize_mlp
from ternedge.nn.translation import translate, trim, value_spec
from ternedge.parity.verification import verify
from ternedge.runtime.inputs import bind
from ternedge.rust_compat import TernaryMLP


def export(
    model: Any,
    example: Any = None,
    path: PathLike | None = None,
    *,
    schema: Schema | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: DynamicAxes | None = None,
    threshold: float | None = None,
    inline: bool = False,
) -> Summary:
    """Write `model` to `path`, which is replaced only once the new file has passed `verify`.

    `model` is what `finalize` returned, a ternary model (a copy is finalized), a TernaryMLP or a K-head; the
    last two need no example. `threshold` makes a TernaryMLP's file take floats instead of trits. `inline`
    writes standard operators only, for consumers that cannot call functions; our kernels do not serve it.
    """
    if path is None:
        raise TernedgeError("export needs a path: export(model, example, path), or export(model, path=...)")
    with replacing(path) as draft:
        frozen = _finalized(model, example, dynamic_axes, threshold)
        given = checked_example(frozen.example if example is None else example)
        tensors = [x.numpy() for x in given.tensors]
        named = dict(zip(given.keywords, tensors, strict=False))
        arrays = list(bind(frozen.inputs, () if named else tensors, named).values())
        input_names = _names("input", input_names, [spec.name for spec in frozen.inputs])
        output_names = _names("output", output_names, frozen.output_names)
        if len({*input_names, *output_names}) != len(input_names) + len(output_names):
            raise TernedgeError(
                f"inputs and outputs need distinct names, not {[*input_names, *output_names]}"
            )
        inputs = tuple(
            replace(spec, name=name) for spec, name in zip(frozen.inputs, input_names, strict=True)
        )

        check = make_self_check(frozen, arrays)
        probes = probe_inputs(check, inputs)
        graph = translate(frozen, tuple(map(torch.tensor, probes)), inputs, output_names)
        tolerances, inexact = output_tolerances(graph)
        trim(graph)
        outputs = tuple(map(value_spec, graph.output, tolerances))
        rows = len(probes[0]) if probes[0].ndim else 1
        positions = {
            name: y.size // y.shape[-1] // rows for name, y in frozen.layer_outputs(*probes).items() if y.ndim
        }
        schema = _checked_schema(schema or frozen.schema, inputs[0], outputs[0])
        layers = {module.name: module.layer() for module in frozen.integer_layers()}
        records = finalized_records(frozen, layers, positions)
        digests = {name: layer.digest() for name, layer in layers.items()}
        del layers
        manifest = Manifest(frozen.kind, inputs, outputs, records, check, inexact, schema, digests)
        draft.write_bytes(file_content(graph, manifest, inline))
        del graph
        sample = tuple(x[:rows] for x in arrays) if frozen.batched else None
        verdict = verify(draft, frozen, sample)
        if not verdict.ok:
            raise TernedgeError(
                f"{path} was not written, as the file does not answer as torch does:\n{verdict}"
            )
        return summarise_file(draft)


def _finalized(
    model: Any, example: Any, dynamic_axes: DynamicAxes | None, threshold: float | None
) -> FinalizedModel:
    """The model in its exact form, on the CPU."""
    if isinstance(model, TernaryMLP):
        return finalize_mlp(model, threshold)
    if threshold is not None:
        raise TernedgeError("threshold applies only to a TernaryMLP")
    if not isinstance(model, FinalizedModel):
        return finalize(model, example, dynamic_axes=dynamic_axes)
    if dynamic_axes is not None:
        raise TernedgeError("this model is finalized already: pass dynamic_axes to finalize")
    return model if all(buffer.is_cpu for buffer in model.buffers()) else copy.deepcopy(model).cpu()


def _names(role: str, given: Sequence[str] | None, usual: Sequence[str]) -> Sequence[str]:
    if given is not None and (isinstance(given, str) or len(given) != len(usual) or not all(given)):
        raise TernedgeError(f"{role}_names must be a list of {len(usual)} names, one for each {role}")
    return list(usual if given is None else given)


def _checked_schema(schema: Schema, first_input: TensorSpec, first_output: TensorSpec) -> Schema:
    for role, names, spec in (
        ("columns", schema.columns, first_input),
        ("labels", schema.labels, first_output),
    ):
        if not all(isinstance(name, str) for name in names):
            raise TernedgeError(f"the schema's {role} must be text")
        if names and spec.shape[-1:] != (len(names),):
            raise TernedgeError(f"the schema has {len(names)} {role}, which does not fit {spec}")
    return schema
