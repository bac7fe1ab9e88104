"""Tensors that write an ONNX graph when they are computed with, so that a formula reads as it does in numpy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from auramask_rt.runtime.models.graph_builder import OPSET, GraphBuilder

Shape = tuple[int, ...]
UFUNCS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul", "negative": "Neg"},
    **{"exp": "Exp", "log": "Log", "sqrt": "Sqrt", "absolute": "Abs", "floor": "Floor", "rint": "Round"},
    **{"minimum": "Min", "maximum": "Max", "equal": "Equal", "less": "Less", "greater": "Greater"},
    **{"less_equal": "LessOrEqual", "greater_equal": "GreaterOrEqual"},
    **{"bitwise_and": "And", "bitwise_or": "Or", "invert": "Not"},
}


class Graph:
    """Collects the operators of a graph whose shapes are all fixed."""

    def __init__(self) -> None:
        self._builder = GraphBuilder()
        self._inputs: list[Tensor] = []
        self._constants: dict[tuple[str, Shape, bytes], Tensor] = {}
        self._values: dict[str, onnx.TensorProto] = {}
        self._included: set[str] = set()

    def input(self, name: str, dtype: Any, shape: Shape) -> "Tensor":
        """Add an input to the graph."""
        self._inputs.append(Tensor(self, name, np.dtype(dtype), shape))
        return self._inputs[-1]

    def tensor(self, values: Any, dtype: Any = None) -> "Tensor":
        """Return `values` if it is a tensor, and else a constant that holds it. Floats become FP32."""
        if isinstance(values, Tensor):
            return values
        array = np.asarray(values, dtype)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        if (content := (array.dtype.str, array.shape, array.tobytes())) not in self._constants:
            name = self._builder.constant(array)
            self._constants[content] = Tensor(self, name, array.dtype, array.shape)
            self._values[name] = self._builder.constants[-1]
        return self._constants[content]

    def operator(self, kind: str, *inputs: Any, results: int = 1, **attributes: Any) -> list["Tensor"]:
        """Add an ONNX operator, and return its results. Shapes that don't fit raise an error here."""
        tensors = [self.tensor(each) for each in inputs]
        name = self._builder(kind, *(each.name for each in tensors), **attributes)
        node = self._builder.nodes[-1]
        node.output.extend(f"{name}.{index}" for index in range(1, results))
        values = {each.name: self._values[each.name] for each in tensors if each.name in self._values}
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(kind, OPSET), node, {each.name: each.info.type for each in tensors}, values
        )
        return [self._typed(name, types[name].tensor_type) for name in node.output]

    def _typed(self, name: str, kind: onnx.TypeProto.Tensor) -> "Tensor":
        shape = tuple(axis.dim_value for axis in kind.shape.dim)
        return Tensor(self, name, helper.tensor_dtype_to_np_dtype(kind.elem_type), shape)

    def call(
        self, name: str, network: onnx.ModelProto, inputs: Sequence[Any], outputs: Mapping[str, Shape]
    ) -> list["Tensor"]:
        """Run `network` on `inputs`, and return its float `outputs`. Calls under one `name` share their weights."""
        builder, is_first = self._builder, name not in self._included
        self._included.add(name)
        shared, call = {"": ""}, f"{name}.{len(builder.nodes)}"
        for weight in network.graph.initializer:
            shared[weight.name] = f"{name}/{weight.name}"
            if is_first:
                builder.constants.append(numpy_helper.from_array(numpy_helper.to_array(weight), shared[weight.name]))
        names = {end.name: self.tensor(each).name for end, each in zip(network.graph.input, inputs, strict=True)}
        for node in network.graph.node:
            is_constant = all(each in shared for each in node.input)
            scope, prefix = (shared, name) if is_constant else (names, call)
            scope.update({each: f"{prefix}/{each}" for each in node.output})
            if is_first or not is_constant:
                reads, writes = ([names.get(each) or shared[each] for each in end] for end in (node.input, node.output))
                builder.nodes.append(helper.make_node(node.op_type, reads, writes))
                builder.nodes[-1].attribute.extend(node.attribute)
        return [Tensor(self, names[output], np.dtype(np.float32), shape) for output, shape in outputs.items()]

    def model(self, **outputs: "Tensor") -> onnx.ModelProto:
        """Return a model with these outputs, and with only the operators and weights that lead to them."""
        needed, renamed = {each.name for each in outputs.values()}, {each.name: name for name, each in outputs.items()}
        ends = [Tensor(self, name, each.dtype, each.shape).info for name, each in outputs.items()]
        model = self._builder.model([each.info for each in self._inputs], ends)
        nodes, weights = model.graph.node, model.graph.initializer
        for index in reversed(range(len(nodes))):
            if needed.isdisjoint(nodes[index].output):
                del nodes[index]
                continue
            needed.update(nodes[index].input)
            nodes[index].name = f"{nodes[index].op_type}:{nodes[index].output[0]}"
            for names in (nodes[index].input, nodes[index].output):
                names[:] = [renamed.get(each, each) for each in names]
        for index in reversed(range(len(weights))):
            if weights[index].name not in needed:
                del weights[index]
        return model


def _method(ufunc: np.ufunc, *, reflected: bool = False) -> Callable[..., "Tensor"]:
    return lambda self, *others: ufunc(*others, self) if reflected else ufunc(self, *others)


@dataclass(frozen=True, eq=False)
class Tensor:
    """One value in a `Graph`. Arithmetic, comparisons, basic indexing and the ufuncs in `UFUNCS` add operators."""

    graph: Graph
    name: str
    dtype: np.dtype
    shape: Shape

    __add__, __radd__ = _method(np.add), _method(np.add, reflected=True)
    __sub__, __rsub__ = _method(np.subtract), _method(np.subtract, reflected=True)
    __mul__, __rmul__ = _method(np.multiply), _method(np.multiply, reflected=True)
    __truediv__, __rtruediv__ = _method(np.divide), _method(np.divide, reflected=True)
    __lt__, __le__ = _method(np.less), _method(np.less_equal)
    __gt__, __ge__ = _method(np.greater), _method(np.greater_equal)
    __and__, __or__, __invert__ = _method(np.bitwise_and), _method(np.bitwise_or), _method(np.invert)
    __matmul__, __neg__, __abs__ = _method(np.matmul), _method(np.negative), _method(np.absolute)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.__name__ not in UFUNCS:
            return NotImplemented
        operands = (self.graph.tensor(each, self.dtype) for each in inputs)
        return self.graph.operator(UFUNCS[ufunc.__name__], *operands)[0]

    def __pow__(self, exponent: int) -> "Tensor":
        return self if exponent == 1 else self * self ** (exponent - 1)

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no value while its graph is being written; use `where`")

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Tensor":
        """Index with integers, slices, `None` and `...`."""
        parts = list(index) if isinstance(index, tuple) else [index]
        shape = np.broadcast_to(0, self.shape)[index].shape
        parts = [each for each in parts if each is not None]
        if ... in parts:
            at = parts.index(...)
            parts[at : at + 1] = [slice(None)] * (len(self.shape) - len(parts) + 1)
        cuts = []
        for axis, (part, size) in enumerate(zip(parts, self.shape, strict=False)):
            kept = range(size)[part if isinstance(part, slice) else slice(part, part + 1 or None)]
            if kept != range(size):
                cuts.append((kept.start, kept.stop if kept.stop >= 0 else -size - 1, axis, kept.step))
        return (self.apply("Slice", *np.array(cuts, np.int64).T) if cuts else self).reshape(*shape)

    @property
    def info(self) -> onnx.ValueInfoProto:
        """Its name, type and shape, as ONNX writes them."""
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.dtype), self.shape)

    @property
    def T(self) -> "Tensor":  # noqa: N802  (numpy's name)
        """The tensor with its axes in reverse order."""
        return self.transpose(*reversed(range(len(self.shape))))

    def apply(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        """Add the ONNX operator `kind`, with this tensor as its first input."""
        return self.graph.operator(kind, self, *others, **attributes)[0]

    def astype(self, dtype: Any) -> "Tensor":
        """Convert the values. A float is cut toward zero."""
        return self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: int) -> "Tensor":
        """Give the values another shape. One side may be -1."""
        shape = np.broadcast_to(0, self.shape).reshape(shape).shape
        return self if shape == self.shape else self.apply("Reshape", np.array(shape, np.int64))

    def transpose(self, *axes: int) -> "Tensor":
        """Put the axes in this order."""
        return self.apply("Transpose", perm=axes)

    def sum(self, axis: int | Shape | None = None, keepdims: bool = False) -> "Tensor":
        """Add along some axes, or all."""
        return self.apply("ReduceSum", np.array(self._axes(axis), np.int64), keepdims=int(keepdims))

    def mean(self, axis: int | Shape | None = None, keepdims: bool = False) -> "Tensor":
        """Average along some axes, or all."""
        return self.apply("ReduceMean", axes=self._axes(axis), keepdims=int(keepdims))

    def max(self, axis: int | Shape | None = None, keepdims: bool = False) -> "Tensor":
        """Take the largest value along some axes, or all."""
        return self.apply("ReduceMax", axes=self._axes(axis), keepdims=int(keepdims))

    def any(self, axis: int | Shape | None = None, keepdims: bool = False) -> "Tensor":
        """Tell whether any value is true along some axes, or all."""
        return self.astype(np.float32).max(axis, keepdims) > 0

    def _axes(self, axis: int | Shape | None) -> list[int]:
        axes = np.arange(len(self.shape))
        return (axes if axis is None else axes[np.atleast_1d(axis)]).tolist()
