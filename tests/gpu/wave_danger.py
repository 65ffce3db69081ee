"""The engine's only draw that takes logarithms, which is a wave's danger, as a kernel of its own and as a stand-in.

CUDA's logarithms use fused multiply-adds inside, so they may differ from a CPU's in their last bit. That does little
harm, because a wave's danger is only compared with thresholds. But it would hide a fusion anywhere else in the engine.
"""

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.native.state.distributions import beta


@device_function
def draw_danger(index, generators, out):
    out[index] = beta(generators[index], 2.0, 0.5)


@device_function
def beta_without_logarithms(rng, a, b):
    return a
