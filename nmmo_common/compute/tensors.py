"""Tensors as kernels' arguments, on either processor: records, launching, and buffers that are used again."""

import functools
import math
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

if TYPE_CHECKING:
    from nmmo_common.compute.kernels import Kernel

CPU = torch.device("cpu")
_ALIGNMENT = 256
# torch does little with the wider unsigned integers, so their bits are held as signed ones.
_TORCH_TYPES = {
    np.dtype(name): kind
    for names, kind in (
        (["?"], torch.bool),
        (["u1"], torch.uint8),
        (["i1"], torch.int8),
        (["u2", "i2"], torch.int16),
        (["u4", "i4"], torch.int32),
        (["u8", "i8"], torch.int64),
        (["f4"], torch.float32),
        (["f8"], torch.float64),
    )
    for name in names
}
_NUMPY_TYPES = {kind: dtype for dtype, kind in _TORCH_TYPES.items()}


class RecordTensor:
    """A structured array on any device. `records["name"]` is a view of that field."""

    def __init__(self, raw: Tensor, dtype: np.dtype) -> None:
        self.raw, self.dtype = raw, dtype  # raw is bytes [..., itemsize]
        self._views: dict[str, Any] = {}

    @classmethod
    def zeros(cls, count: int, dtype: np.dtype, device: torch.device) -> "RecordTensor":
        return cls(torch.zeros(count, dtype.itemsize, dtype=torch.uint8, device=device), dtype)

    @classmethod
    def of(cls, array: np.ndarray, device: torch.device) -> "RecordTensor":
        """On the CPU it shares the array's memory."""
        if not len(array):
            return cls.zeros(0, array.dtype, device)
        raw = np.ascontiguousarray(array).view(np.uint8).reshape(len(array), -1)
        return cls(torch.from_numpy(raw).to(device), array.dtype)

    def numpy(self) -> np.ndarray:
        return self.raw.numpy(force=True).reshape(-1).view(self.dtype)

    def to(self, device: torch.device) -> "RecordTensor":
        return RecordTensor(self.raw.to(device), self.dtype)

    def take(self, rows: Tensor) -> "RecordTensor":
        return RecordTensor(self.raw.index_select(0, rows), self.dtype)

    def __len__(self) -> int:
        return self.raw.shape[0]

    def __getitem__(self, key: str | slice) -> Any:
        if isinstance(key, slice):
            return RecordTensor(self.raw[key], self.dtype)
        if key not in self._views:
            offset, base, shape, strides = _field(self.dtype, key)
            raw, kind = self.raw, _TORCH_TYPES.get(base)
            typed, unit = (raw, 1) if kind is None else (raw.view(kind), base.itemsize)
            outer = [stride // unit for stride in raw.stride()[:-1]]
            view = typed.as_strided(
                (*raw.shape[:-1], *shape), (*outer, *strides), (raw.storage_offset() + offset) // unit
            )
            self._views[key] = RecordTensor(view, base) if kind is None else view
        return self._views[key]


@functools.cache
def _field(dtype: np.dtype, name: str) -> tuple[int, np.dtype, tuple[int, ...], tuple[int, ...]]:
    """Its offset, type, shape and strides. A field of records gains an axis of bytes."""
    fields: Any = dtype.fields
    field, offset = fields[name]
    shape = (*field.shape, field.base.itemsize) if field.base.names else field.shape
    return offset, field.base, shape, _strides(shape)


def _strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class PackedTensors:
    """Named tensors of zeros in one block of memory, which takes one call to clear and one to upload."""

    def __init__(self, device: torch.device, **specs: tuple[tuple[int, ...], torch.dtype]) -> None:
        self._layout: dict[str, Any] = {}
        size = 0
        for name, (shape, kind) in specs.items():
            self._layout[name] = kind, shape, _strides(shape), size // kind.itemsize
            size += -(-math.prod(shape) * kind.itemsize // _ALIGNMENT) * _ALIGNMENT
        self._raw = torch.zeros(size, dtype=torch.uint8, device=device)
        self.tensors = self._views(self._raw)

    def _views(self, raw: Tensor) -> dict[str, Tensor]:
        typed = {kind: raw.view(kind) for kind in {kind for kind, *_ in self._layout.values()}}
        return {name: typed[kind].as_strided(*place) for name, (kind, *place) in self._layout.items()}

    def to(self, device: torch.device) -> dict[str, Tensor]:
        return self.tensors if self._raw.device.type == device.type else self._views(self._raw.to(device))


Rows = TypeVar("Rows", Tensor, RecordTensor)


class RowBuffer(Generic[Rows]):
    """Rows that are added at the end. Clearing keeps the memory, so after the first rollout none is asked for."""

    def __init__(self, empty: Rows) -> None:
        self._dtype: np.dtype | None = empty.dtype if isinstance(empty, RecordTensor) else None
        self._room: Tensor = empty.raw if isinstance(empty, RecordTensor) else empty
        self._used = 0

    def __len__(self) -> int:
        return self._used

    def _view(self, start: int) -> Any:
        rows = self._room[start : self._used]
        return rows if self._dtype is None else RecordTensor(rows, self._dtype)

    @property
    def rows(self) -> Rows:
        return self._view(0)

    def extend(self, count: int) -> Rows:
        """Returns the new rows, whose values are arbitrary."""
        start, self._used = self._used, self._used + count
        if self._used > len(self._room):
            larger = self._room.new_empty((self._used * 3 // 2, *self._room.shape[1:]))
            larger[:start] = self._room[:start]
            self._room = larger
        return self._view(start)

    def append(self, rows: Rows) -> Rows:
        """Returns the copy."""
        start, copy = self._used, self.extend(len(rows))
        self._room[start : self._used] = rows.raw if isinstance(rows, RecordTensor) else rows
        return copy

    def clear(self) -> None:
        self._used = 0


def as_numpy_view(argument: Any) -> Any:
    """Tensors and records of the CPU as NumPy arrays that share their memory."""
    if isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(as_numpy_view, argument))
    return argument if isinstance(argument, int | float) else argument.numpy()


def _describe(argument: Any, words: list[int]) -> Any:
    """Returns its `cuda_kernels.form_of`, and adds it to `words` by Numba's calling convention."""
    if isinstance(argument, tuple):
        return type(argument), tuple([_describe(part, words) for part in argument])
    if isinstance(argument, RecordTensor):
        tensor, dtype = argument.raw, argument.dtype
        shape, strides = tensor.shape[:1], [dtype.itemsize]
    elif isinstance(argument, Tensor):
        tensor, dtype, shape = argument, _NUMPY_TYPES[argument.dtype], argument.shape
        strides = [stride * dtype.itemsize for stride in tensor.stride()]
    else:
        words.append(argument if isinstance(argument, int) else int(np.float64(argument).view(np.int64)))
        return type(argument), None
    assert tensor.is_cuda and tensor.is_contiguous()
    words += (0, 0, math.prod(shape), dtype.itemsize, tensor.data_ptr(), *shape, *strides)
    return dtype, len(shape)


@functools.cache
def _on_gpu(kernel: "Kernel", form: Any) -> Any:
    from nmmo_common.compute.cuda_kernels import LoadedKernel

    return LoadedKernel(kernel, form, torch.cuda.get_device_capability())


def launch_kernel(kernel: "Kernel", device: torch.device, count: int, *arguments: Any) -> None:
    """Run a kernel on tensors and records, which are contiguous and on `device`. A GPU is not waited for."""
    if device.type == "cpu":
        return kernel(count, *as_numpy_view(arguments))
    words = [count]
    _on_gpu(kernel, _describe(arguments, words)).launch(words, torch.cuda.current_stream().cuda_stream)


def nonzero_rows(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]
