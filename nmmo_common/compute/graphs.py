"""Keeping a GPU busy: replaying a function as a CUDA graph, and building its next input while it runs."""

import dataclasses
import functools
import gc
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_GRAPHS = 128  # for one function; the least recently used is dropped
_HIGH_PRIORITY = -1  # of a CUDA stream
_MAX_RESULTS_IN_USE = 2


def map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    """Return a copy of nested tuples, mappings and dataclasses, with `function` applied to each tensor in them."""
    if isinstance(tree, Tensor):
        return function(tree)
    if isinstance(tree, tuple):
        # `tuple.__new__` builds named tuples and plain ones alike.
        return tuple.__new__(type(tree), [map_tensors(function, part) for part in tree])
    if isinstance(tree, Mapping):
        return {name: map_tensors(function, part) for name, part in tree.items()}
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return type(tree)(**map_tensors(function, vars(tree)))
    return tree


@functools.cache
def _stream_for(purpose: str, priority: int = 0) -> torch.cuda.Stream:
    """Return the one CUDA stream that this process keeps for a purpose."""
    return torch.cuda.Stream(priority=priority)


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _indices_by_dtype(tensors: list[Tensor]) -> list[list[int]]:
    """Return the indices of the tensors that are not empty, in a group for each dtype."""
    groups: dict[torch.dtype, list[int]] = {}
    for index, tensor in enumerate(tensors):
        if tensor.numel():
            groups.setdefault(tensor.dtype, []).append(index)
    return list(groups.values())


class _Capture(NamedTuple):
    """A CUDA graph, with the tensors that it always reads and writes."""

    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    input_groups: list[list[int]]  # indices of `inputs`, by dtype
    outputs: Any


class GraphedFunction:
    """A function of tensors that is replayed as a CUDA graph, which takes one launch instead of many.

    A graph is captured for each set of input shapes, the second time that it occurs. The function must never wait for
    the GPU. All that varies between calls must be in tensors, because a graph freezes every other value.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # By input shapes. None marks shapes that have occurred only once.
        self._captures: OrderedDict[Any, _Capture | None] = OrderedDict()
        # All the graphs share one pool of working memory, and one buffer for each input.
        self._pool = torch.cuda.graph_pool_handle()
        self._input_buffers: dict[tuple[int, torch.dtype], Tensor] = {}

    def __call__(self, *arguments: Any) -> Any:
        tensors: list[Tensor] = []
        map_tensors(tensors.append, arguments)
        shapes = tuple(tensor.shape for tensor in tensors)

        if shapes not in self._captures:
            self._captures[shapes] = None
            if len(self._captures) > _MAX_GRAPHS:
                self._captures.popitem(last=False)
            # The first call is an ordinary one, in which libraries make their plans and optimizers their state.
            return self._function(*arguments)

        capture = self._captures[shapes]
        if capture is None:
            capture = self._capture(arguments, tensors)
            self._captures[shapes] = capture
        self._captures.move_to_end(shapes)

        for group in capture.input_groups:  # This takes a launch for each dtype, and not for each tensor.
            torch._foreach_copy_([capture.inputs[index] for index in group], [tensors[index] for index in group])
        capture.graph.replay()
        # The outputs are copied, because another graph may work in their memory.
        return map_tensors(Tensor.clone, capture.outputs)

    def _static_input(self, index: int, tensor: Tensor) -> Tensor:
        """Return a tensor like `tensor`, at a fixed address, from which a graph reads its input of that index."""
        key = index, tensor.dtype
        size = tensor.numel()
        if key not in self._input_buffers or len(self._input_buffers[key]) < size:
            self._input_buffers[key] = tensor.new_empty(2 * size)  # The spare half lets larger shapes share it.
        return self._input_buffers[key][:size].view(tensor.shape)

    def _capture(self, arguments: tuple[Any, ...], tensors: list[Tensor]) -> _Capture:
        """Record the function's launches as a graph, without running them."""
        inputs = [self._static_input(index, tensor) for index, tensor in enumerate(tensors)]
        next_inputs = iter(inputs)
        graph = torch.cuda.CUDAGraph()
        # `torch.cuda.graph` is not used, because it first waits for the GPU and gives back all cached memory.
        # Garbage collection could free an old graph, which would spoil the capture.
        with _garbage_collection_paused(), torch.cuda.stream(_stream_for("capture")):
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                static_arguments = map_tensors(lambda _: next(next_inputs), arguments)
                outputs = self._function(*static_arguments)
            finally:
                graph.capture_end()
        return _Capture(graph, inputs, _indices_by_dtype(inputs), outputs)


def prefetched(build: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> Iterator[Result]:
    """Yield `build(item)` for each item, building the next result while a GPU still works on the last.

    On a GPU, `build` runs on a stream of its own. So it can read sizes back without waiting for the main stream.
    """
    if device.type != "cuda":
        yield from map(build, items)
        return
    main_stream = torch.cuda.current_stream()
    side_stream = _stream_for("prefetch", _HIGH_PRIORITY)
    # The latest results, each with an event that marks when the main stream has finished with it.
    in_use: deque[tuple[torch.cuda.Event, Result]] = deque()
    side_stream.wait_stream(main_stream)
    for item in items:
        if len(in_use) == _MAX_RESULTS_IN_USE:
            # Dropping a result gives its memory back to the side stream, which must not reuse it too soon.
            finished = in_use.popleft()[0]
            side_stream.wait_event(finished)
        with torch.cuda.stream(side_stream):
            result = build(item)
        main_stream.wait_stream(side_stream)
        yield result
        in_use.append((main_stream.record_event(), result))
