"""Keeping a GPU busy: CUDA graphs of a function, and inputs that are built while it runs."""

import dataclasses
import functools
import gc
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_GRAPHS = 128


def map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    """Through tuples, mappings and dataclasses."""
    if isinstance(tree, Tensor):
        return function(tree)
    if isinstance(tree, tuple):
        return tuple.__new__(type(tree), [map_tensors(function, part) for part in tree])
    if isinstance(tree, Mapping):
        return {name: map_tensors(function, part) for name, part in tree.items()}
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return type(tree)(**map_tensors(function, vars(tree)))
    return tree


@functools.cache
def _stream(purpose: str, priority: int = 0) -> torch.cuda.Stream:
    return torch.cuda.Stream(priority=priority)


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    by_dtype: list[list[int]]  # indices of `inputs`
    outputs: Any


class GraphedFunction:
    """A function of tensors, replayed as one launch from the second time that it meets their shapes.

    It must never wait for the GPU, and all that varies between calls must be in tensors.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._graphs: OrderedDict[Any, _Graph | None] = OrderedDict()
        self._pool = torch.cuda.graph_pool_handle()
        self._room: dict[Any, Tensor] = {}  # for the inputs, shared by the graphs

    def __call__(self, *arguments: Any) -> Any:
        given: list[Tensor] = []
        map_tensors(given.append, arguments)
        shapes = tuple(tensor.shape for tensor in given)
        if shapes not in self._graphs:
            self._graphs[shapes] = None
            if len(self._graphs) > _MOST_GRAPHS:
                self._graphs.popitem(last=False)
            return self._function(*arguments)  # libraries plan, and optimizers make their state
        graph, inputs, by_dtype, outputs = self._graphs[shapes] = self._graphs[shapes] or self._capture(
            arguments, given
        )
        self._graphs.move_to_end(shapes)
        for numbers in by_dtype:  # a launch for each type, and not for each tensor
            torch._foreach_copy_([inputs[number] for number in numbers], [given[number] for number in numbers])
        graph.replay()
        return map_tensors(Tensor.clone, outputs)  # another graph may work in their memory

    def _place_for(self, number: int, tensor: Tensor) -> Tensor:
        key, size = (number, tensor.dtype), tensor.numel()
        if key not in self._room or len(self._room[key]) < size:
            self._room[key] = tensor.new_empty(2 * size)
        return self._room[key][:size].view(tensor.shape)

    def _capture(self, arguments: tuple[Any, ...], given: list[Tensor]) -> _Graph:
        inputs = [self._place_for(number, tensor) for number, tensor in enumerate(given)]
        graph, places, collecting = torch.cuda.CUDAGraph(), iter(inputs), gc.isenabled()
        # Not torch.cuda.graph, which first waits for the GPU and gives back all cached memory.
        gc.disable()  # freeing an old graph would spoil the capture
        try:
            with torch.cuda.stream(_stream("capture")):
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    outputs = self._function(*map_tensors(lambda _: next(places), arguments))
                finally:
                    graph.capture_end()
        finally:
            if collecting:
                gc.enable()
        by_dtype: dict[torch.dtype, list[int]] = {}
        for number, tensor in enumerate(inputs):
            if tensor.numel():
                by_dtype.setdefault(tensor.dtype, []).append(number)
        return _Graph(graph, inputs, list(by_dtype.values()), outputs)


def prefetched(build: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> Iterator[Result]:
    """`map(build, items)`. On a GPU, `build` has a stream of its own, so it can read sizes back without a stall."""
    if device.type != "cuda":
        yield from map(build, items)
        return
    main, side = torch.cuda.current_stream(), _stream("prefetch", -1)
    in_use: deque[tuple[torch.cuda.Event, Result]] = deque()
    side.wait_stream(main)
    for item in items:
        if len(in_use) == 2:  # its memory goes back to the side stream, which must not reuse it too soon
            side.wait_event(in_use.popleft()[0])
        with torch.cuda.stream(side):
            built = build(item)
        main.wait_stream(side)
        yield built
        in_use.append((main.record_event(), built))
