"""The ways to run a defense that a benchmark compares."""

from dataclasses import dataclass
from pathlib import Path

from auramask_rt.runtime.backends import installed_backends
from auramask_rt.runtime.errors import is_installed
from auramask_rt.runtime.installation import KERAS_BACKENDS

# What Keras calls `jit_compile`. JAX is always compiled, and torch's compiler would take minutes.
COMPILED = {"tensorflow": (False, True), "jax": (True,), "torch": (False,)}


@dataclass(frozen=True)
class Case:
    """One row of a benchmark: a model file, and how to run it."""

    name: str
    precision: str
    path: str
    backend: str
    """One of our backends, or Keras's if `keras_call` is set."""
    keras_call: str | None = None
    """For Keras, `predict` or `predict_on_batch`."""
    compiled: bool | str = "auto"
    """Keras's `jit_compile`."""
    policy: str = "float32"
    """Keras's dtype policy."""
    other_network: bool = False
    """Whether it runs another network than the rest, so that its speed shows a design and not a backend."""


def keras_cases(model: Path, backends: tuple[str, ...], has_gpu: bool) -> list[Case]:
    """List plain `predict` first, then every configuration that might be Keras's fastest."""
    backends = backends or tuple(filter(is_installed, KERAS_BACKENDS))
    precisions = {"fp32": "float32"} | ({"fp16": "mixed_float16"} if has_gpu else {"bf16": "mixed_bfloat16"})
    cases = [Case(f"Keras {name}, predict", "fp32", str(model), name, keras_call="predict") for name in backends[:1]]
    for backend in backends:
        for compiled in COMPILED[backend]:
            name = f"Keras {backend}, predict_on_batch{', XLA' if compiled else ''}"
            cases += [
                Case(
                    name,
                    precision,
                    str(model),
                    backend,
                    keras_call="predict_on_batch",
                    compiled=compiled,
                    policy=policy,
                )
                for precision, policy in precisions.items()
            ]
    return cases


def runtime_cases(graphs: dict[str, Path], has_gpu: bool) -> list[Case]:
    """List each installed backend with the graph of each precision, starting with ONNX Runtime in FP32."""
    backends = [name for name in installed_backends()[::-1] if has_gpu or name != "tensorrt"]
    return [Case(name, precision, str(path), name) for name in backends for precision, path in graphs.items()]
