"""Tensors as the arguments of kernels, on a CPU or a GPU: arrays of records, reusable buffers, and launching."""

import functools
import math
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

if TYPE_CHECKING:
    from nmmo_common.compute.kernels import Kernel

CPU = torch.device("cpu")

_ALIGNMENT_BYTES = 256
_NUMBERS = (int, float)
_NUMPY_DTYPES: dict[torch.dtype, np.dtype] = {
    torch.bool: np.dtype(np.bool_),
    torch.uint8: np.dtype(np.uint8),
    torch.int8: np.dtype(np.int8),
    torch.int16: np.dtype(np.int16),
    torch.int32: np.dtype(np.int32),
    torch.int64: np.dtype(np.int64),
    torch.float32: np.dtype(np.float32),
    torch.float64: np.dtype(np.float64),
}
_PLAIN_DTYPES = frozenset(_NUMPY_DTYPES.values())
_TORCH_DTYPES: dict[np.dtype, torch.dtype] = {
    **{numpy_dtype: torch_dtype for torch_dtype, numpy_dtype in _NUMPY_DTYPES.items()},
    # torch can do little with the wider unsigned integers, so their bits are held as signed ones.
    np.dtype(np.uint16): torch.int16,
    np.dtype(np.uint32): torch.int32,
    np.dtype(np.uint64): torch.int64,
}


def _contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class _Field(NamedTuple):
    """Where a field lies within one record."""

    offset: int  # in bytes
    dtype: np.dtype  # of one element
    shape: tuple[int, ...]  # If the elements are records themselves, the last axis is their bytes.
    strides: tuple[int, ...]


@functools.cache
def _field_of(record: np.dtype, name: str) -> _Field:
    fields: Any = record.fields
    field, offset = fields[name]
    element = field.base
    shape = (*field.shape, element.itemsize) if element.names else field.shape
    return _Field(offset, element, shape, _contiguous_strides(shape))


class RecordTensor:
    """NumPy's structured array, held by torch on any device.

    `records["name"]` is a view of that field: a tensor, or another `RecordTensor` if the field holds records.
    `records[start:stop]` is a view of some of the records.

    Attributes:
        raw: The records' bytes, as uint8 [..., itemsize].
        dtype: The NumPy dtype of one record.
    """

    def __init__(self, raw: Tensor, dtype: np.dtype) -> None:
        self.raw = raw
        self.dtype = dtype
        self._field_views: dict[str, Any] = {}
        self._numpy_view: np.ndarray | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the views out of a copy, since they would not be views of the copy's bytes."""
        return RecordTensor, (self.raw, self.dtype)

    @classmethod
    def zeros(cls, count: int, dtype: np.dtype, device: torch.device) -> "RecordTensor":
        return cls(torch.zeros(count, dtype.itemsize, dtype=torch.uint8, device=device), dtype)

    @classmethod
    def of(cls, array: np.ndarray, device: torch.device) -> "RecordTensor":
        """Return a structured array's records on a device. On the CPU they share a contiguous array's memory."""
        if not len(array):
            return cls.zeros(0, array.dtype, device)
        raw = np.ascontiguousarray(array).view(np.uint8).reshape(len(array), -1)
        return cls(torch.from_numpy(raw).to(device), array.dtype)

    def numpy(self) -> np.ndarray:
        """Return the records as a flat structured array, copying them from a GPU if they are on one."""
        if self._numpy_view is None:
            if not (self.raw.is_cpu and self.raw.is_contiguous()):
                return self.raw.numpy(force=True).reshape(-1).view(self.dtype)
            # Several kernels read the same records on each tick, so the view is kept.
            self._numpy_view = np.frombuffer(self.raw.numpy(), self.dtype)
        return self._numpy_view

    def to(self, device: torch.device) -> "RecordTensor":
        return RecordTensor(self.raw.to(device), self.dtype)

    def take(self, rows: Tensor) -> "RecordTensor":
        """Return a copy of the records at the given indices."""
        return RecordTensor(self.raw.index_select(0, rows), self.dtype)

    def __len__(self) -> int:
        return self.raw.shape[0]

    def __getitem__(self, key: str | slice) -> Any:
        if isinstance(key, slice):
            return RecordTensor(self.raw[key], self.dtype)
        if key not in self._field_views:
            self._field_views[key] = self._view_field(key)
        return self._field_views[key]

    def _is_flat_on_cpu(self) -> bool:
        return self.raw.is_cpu and self.raw.ndim == 2 and self.raw.is_contiguous()

    def _view_field(self, name: str) -> "Tensor | RecordTensor":
        field = _field_of(self.dtype, name)
        if self._is_flat_on_cpu() and field.dtype in _PLAIN_DTYPES and len(self):
            return torch.from_numpy(self.numpy()[name])  # This is the same view, and NumPy makes it sooner.

        torch_dtype = _TORCH_DTYPES.get(field.dtype)
        if torch_dtype is None:  # The field holds records, which stay as bytes.
            elements = self.raw
            element_bytes = 1
        else:
            elements = self.raw.view(torch_dtype)
            element_bytes = field.dtype.itemsize

        # torch counts strides and offsets in elements, and those of `raw` are in bytes.
        record_strides = [stride // element_bytes for stride in self.raw.stride()[:-1]]
        shape = (*self.raw.shape[:-1], *field.shape)
        strides = (*record_strides, *field.strides)
        offset = (self.raw.storage_offset() + field.offset) // element_bytes
        view = elements.as_strided(shape, strides, offset)
        return RecordTensor(view, field.dtype) if torch_dtype is None else view


class _Placed(NamedTuple):
    """Where a tensor lies in a block of memory. The strides and the offset count elements."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


@functools.lru_cache(maxsize=1024)  # Shapes are padded to a few sizes, so they recur.
def _place_in_block(specs: tuple[tuple[tuple[int, ...], torch.dtype], ...]) -> tuple[tuple[_Placed, ...], int]:
    """Return where tensors of these shapes and dtypes lie in one block, and the block's bytes."""
    places = []
    total_bytes = 0
    for shape, dtype in specs:
        places.append(_Placed(dtype, shape, _contiguous_strides(shape), total_bytes // dtype.itemsize))
        num_bytes = math.prod(shape) * dtype.itemsize
        total_bytes += math.ceil(num_bytes / _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES
    return tuple(places), total_bytes


class PackedTensors:
    """Named tensors of zeros in one block of memory, which takes one call to clear and one to upload.

    Each keyword argument gives a tensor's shape and dtype. The tensors are in `tensors`, by name.
    """

    def __init__(self, device: torch.device, **specs: tuple[tuple[int, ...], torch.dtype]) -> None:
        places, total_bytes = _place_in_block(tuple(specs.values()))
        self._layout = dict(zip(specs, places, strict=True))
        self._raw = torch.zeros(total_bytes, dtype=torch.uint8, device=device)
        self.tensors = self._views_of(self._raw)

    def _views_of(self, raw: Tensor) -> dict[str, Tensor]:
        dtypes = {place.dtype for place in self._layout.values()}
        block_as = {dtype: raw.view(dtype) for dtype in dtypes}
        return {
            name: block_as[dtype].as_strided(shape, strides, offset)
            for name, (dtype, shape, strides, offset) in self._layout.items()
        }

    def to(self, device: torch.device) -> dict[str, Tensor]:
        """Return the tensors on a device, copying the block if it is on another kind of device."""
        if self._raw.device.type == device.type:
            return self.tensors
        return self._views_of(self._raw.to(device))


Rows = TypeVar("Rows", Tensor, RecordTensor)


def _empty_rows(count: int, like: Tensor) -> Tensor:
    """Return uninitialized rows. NumPy asks Linux for huge pages, in which scattered rows are quicker to read."""
    shape = (count, *like.shape[1:])
    if like.is_cpu and like.dtype in _NUMPY_DTYPES:
        return torch.from_numpy(np.empty(shape, _NUMPY_DTYPES[like.dtype]))
    return like.new_empty(shape)


class RowBuffer(Generic[Rows]):
    """A growing list of rows, which are like those of the `empty` tensor or records that it begins with.

    Clearing it keeps its memory, so after the first rollout it seldom allocates.
    """

    def __init__(self, empty: Rows) -> None:
        self._record_dtype: np.dtype | None = empty.dtype if isinstance(empty, RecordTensor) else None
        self._storage: Tensor = empty.raw if isinstance(empty, RecordTensor) else empty
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def _rows_from(self, start: int) -> Any:
        rows = self._storage[start : self._length]
        return rows if self._record_dtype is None else RecordTensor(rows, self._record_dtype)

    @property
    def rows(self) -> Rows:
        """A view of all the rows so far."""
        return self._rows_from(0)

    def extend(self, count: int) -> Rows:
        """Add `count` rows of arbitrary values, and return a view of them for the caller to fill."""
        start = self._length
        self._length += count
        if self._length > len(self._storage):
            capacity = self._length * 3 // 2
            larger = _empty_rows(capacity, like=self._storage)
            larger[:start] = self._storage[:start]
            self._storage = larger
        return self._rows_from(start)

    def append(self, rows: Rows) -> Rows:
        """Add a copy of `rows`, and return a view of the copy."""
        start = self._length
        added = self.extend(len(rows))
        self._storage[start : self._length] = rows.raw if isinstance(rows, RecordTensor) else rows
        return added

    def clear(self) -> None:
        self._length = 0


def as_numpy_view(argument: Any) -> Any:
    """Return a kernel's argument with its tensors and records, which are on the CPU, as arrays on the same memory."""
    if isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(as_numpy_view, argument))
    return argument if isinstance(argument, _NUMBERS) else argument.numpy()


def _pack_argument(argument: Any, words: list[int]) -> Any:
    """Append an argument to `words` by Numba's calling convention, and return its form, as `form_of` defines it."""
    if isinstance(argument, tuple):
        return type(argument), tuple([_pack_argument(part, words) for part in argument])
    if isinstance(argument, RecordTensor):
        tensor = argument.raw
        dtype = argument.dtype
        shape = tensor.shape[:1]
        byte_strides = [dtype.itemsize]
    elif isinstance(argument, Tensor):
        tensor = argument
        dtype = _NUMPY_DTYPES[tensor.dtype]
        shape = tensor.shape
        byte_strides = [stride * dtype.itemsize for stride in tensor.stride()]
    else:
        # A number takes one word, which for a float holds its bits.
        words.append(argument if isinstance(argument, int) else int(np.float64(argument).view(np.int64)))
        return type(argument), None
    assert tensor.is_cuda and tensor.is_contiguous()
    # An array begins with two pointers that only a CPU uses, to its reference count and to its Python object.
    words += (0, 0, math.prod(shape), dtype.itemsize, tensor.data_ptr(), *shape, *byte_strides)
    return dtype, len(shape)


@functools.cache
def _on_gpu(kernel: "Kernel", form: Any) -> Any:
    """Return the kernel loaded on the GPU, for arguments of the given form."""
    from nmmo_common.compute.cuda_kernels import LoadedKernel

    return LoadedKernel(kernel, form, torch.cuda.get_device_capability())


def launch_kernel(kernel: "Kernel", device: torch.device, count: int, *arguments: Any) -> None:
    """Run a kernel for `count` indices, on tensors and records that are contiguous and on `device`.

    On a GPU, the kernel is queued on the current stream and is not waited for.
    """
    if device.type == "cpu":
        kernel(count, *as_numpy_view(arguments))
    else:
        _launch_on_gpu(kernel, device, count, arguments)


def _launch_on_gpu(kernel: "Kernel", device: torch.device, count: int, arguments: tuple[Any, ...]) -> None:
    words = [count]
    form = _pack_argument(arguments, words)
    loaded = _on_gpu(kernel, form)
    if kernel.scratch is not None and loaded.takes_scratch_array:
        # torch lends this memory out again only to later work on the same stream, so it need not be held.
        num_records = loaded.num_scratch_records(count)
        scratch = torch.empty(num_records, kernel.scratch.itemsize, dtype=torch.uint8, device=device)
        _pack_argument(RecordTensor(scratch, kernel.scratch), words)
    # Without the GPU's number, torch would first check that there is one, which takes as long as the launch.
    stream = torch.cuda.current_stream(torch.cuda.current_device())
    loaded.launch(words, stream.cuda_stream)


def nonzero_rows(mask: Tensor) -> Tensor:
    """Return the indices at which a one-dimensional mask is true."""
    return mask.nonzero()[:, 0]
