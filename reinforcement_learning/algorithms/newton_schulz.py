"""Making a matrix nearly orthogonal by Newton-Schulz iteration, which is most of the work in a step of Muon."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn import functional

from agent_zoo.core.matrix_products import cpu_has_narrow_vectors, cpu_prefers_onednn, cpu_suits_bf16_products, linear
from nmmo_common.compute import bf16_products

_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_MIN_NORM = 1e-12
# An unused unit's momentum fades into subnormal floats, which make a CPU's matrix products five times slower. So
# entries that are smaller than this are set to zero.
_NEGLIGIBLE = 1e-8


def orthogonalized(matrix: Tensor, bf16: bool = False) -> Tensor:
    """Return the matrix with its singular values pushed near 1. With `bf16`, the iteration runs in bfloat16."""
    x = functional.hardshrink(matrix / (matrix.norm() + _MIN_NORM), _NEGLIGIBLE)
    is_on_one_core = x.is_cpu and x.dtype == torch.float32 and torch.get_num_threads() == 1
    if is_on_one_core and (not bf16 or cpu_suits_bf16_products()):
        return torch.from_numpy(iterate_on_one_core(x.numpy(), bf16))
    return iterate(x.bfloat16()).to(x.dtype) if bf16 else iterate(x)


def iterate(x: Tensor) -> Tensor:
    """Apply the iteration to a matrix whose singular values are at most 1."""
    a, b, c = _COEFFICIENTS
    rows, columns = x.shape
    is_tall = rows > columns
    for _ in range(_ITERATIONS):
        # x = a x + (b G + c G^2) x, where G = x x^T. For a tall matrix, x^T x is the smaller, and goes on the right.
        gram = x.T @ x if is_tall else x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.addmm(x, x, polynomial, beta=a) if is_tall else torch.addmm(x, polynomial, x, beta=a)
    return x


def iterate_on_one_core(x: np.ndarray, bf16: bool = False) -> np.ndarray:
    """Do what `iterate` does, with less arithmetic.

    A row or a column of zeros stays zero, so those are left out. They belong to features that the game never shows.
    """
    if not x.size:
        return x
    is_nonzero = x != 0
    is_used_row = is_nonzero.any(axis=1)
    if not is_used_row.all():
        result = np.zeros_like(x)
        result[is_used_row] = iterate_on_one_core(x[is_used_row], bf16)
        return result
    if not is_nonzero.any(axis=0).all():
        return iterate_on_one_core(x.T, bf16).T

    if bf16:
        rows, columns = x.shape
        return _iterate_in_bf16(x) if rows >= columns else _iterate_in_bf16(x.T).T
    # NumPy has threads of its own, which would take the cores of the run's other processes.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return _iterate_by_symmetry(x)


def _polynomial(gram: np.ndarray, square: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return a + b G + c G^2, given G, which is overwritten, and a function that squares a symmetric matrix."""
    a, b, c = _COEFFICIENTS
    diagonal = slice(None, None, len(gram) + 1)
    # Completing the square leaves no other product to add: a + b G + c G^2 = c (G + b / 2c)^2 + a - b^2 / 4c.
    gram.flat[diagonal] += b / (2 * c)
    polynomial = square(gram)
    polynomial *= c
    polynomial.flat[diagonal] += a - b * b / (4 * c)
    return polynomial


def _iterate_in_bf16(x: np.ndarray) -> np.ndarray:
    """Do what `iterate` does, to a matrix with no fewer rows than columns, by products that use their symmetry."""
    for _ in range(_ITERATIONS):
        polynomial = _polynomial(bf16_products.gram(x), square=bf16_products.gram)
        x = bf16_products.product(x, bf16_products.right_factor(polynomial))
    return x


def _iterate_by_symmetry(x: np.ndarray) -> np.ndarray:
    """Do what `iterate` does. NumPy works out only half of a matrix times its own transpose, which torch cannot."""
    rows, columns = x.shape
    if rows > columns:
        return _iterate_by_symmetry(np.ascontiguousarray(x.T)).T

    for _ in range(_ITERATIONS):
        polynomial = _polynomial(_gram_of_rows(x), square=_gram_of_rows)
        x = _product(polynomial, x)
    return x


def _gram_of_rows(x: np.ndarray) -> np.ndarray:
    return _product(x, x.T)


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right`. On AMD's Zen 5, oneDNN's whole product takes less time than NumPy's half."""
    if cpu_prefers_onednn() and not cpu_has_narrow_vectors():
        return linear(torch.from_numpy(left), torch.from_numpy(right.T)).numpy()
    return left @ right


@functools.cache  # Finding them takes a millisecond.
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
