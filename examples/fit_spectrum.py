"""Fits a gas's temperature and mole fraction to a noisy spectrum, by gradient descent through the
scatter, the FFTs and the profiles of examples/spectrum. PLAIT_DEVICE chooses the device.
"""

import math

import plait
from plait import Array

C2, BOLTZMANN = 1.438776877, 1.380649e-23
LOW, STEP, CELLS = 2100.0, 0.02, 4096  # Wavenumbers, in 1/cm.
PRESSURE, LENGTH = 1.0, 10.0  # bar, cm
DOPPLER = 1.23e-4  # The Gaussians' standard deviation, over the root of the temperature.
NARROWEST, WIDTH_STEP, PLANES = 0.008, 0.2, 14  # The grid of Lorentzian half widths.
RATE, MOMENTUM = 40.0, 0.8

# One branch of a band like CO's. Its lines are close enough to share one Gaussian width.
J = plait.arange(1, 30, dtype=plait.float32)
OFFSET = 3.8 * J - 0.04 * J * J  # From LOW: a whole wavenumber would be too coarse in f32.
ENERGY = 1.92 * J * (J - 1)
INTENSITY = 8.0 * J * plait.exp(-C2 * ENERGY / 296)  # At 296 K, in 1e-20 cm a molecule.
AIR_WIDTH, SELF_WIDTH = 0.075 - 0.001 * J, 0.085 - 0.001 * J


def neighbours(place: Array) -> tuple[Array, Array]:
    """The two nodes around each place, and their weights, as [lines, 2]."""
    nodes = plait.floor(place)[:, None] + plait.arange(2)
    return plait.astype(nodes, plait.int32), 1 - plait.abs(place[:, None] - nodes)


def transmittance(temperature: Array, fraction: Array) -> Array:
    cooling = 296 / temperature  # A linear molecule's partition sum rises with the temperature.
    strength = INTENSITY * cooling * plait.exp(C2 * ENERGY * (1 / 296 - 1 / temperature))
    wavenumber = LOW + OFFSET
    strength *= plait.expm1(-C2 * wavenumber / temperature) / plait.expm1(-C2 * wavenumber / 296)
    width = PRESSURE / 1.01325 * cooling**0.7 * (AIR_WIDTH + fraction * (SELF_WIDTH - AIR_WIDTH))

    cells, cell_weights = neighbours(OFFSET / STEP)
    planes, plane_weights = neighbours(plait.log(width / NARROWEST) / WIDTH_STEP)
    corners = (planes[:, :, None], cells[:, None, :])
    weights = strength[:, None, None] * plane_weights[:, :, None] * cell_weights[:, None, :]
    bins = plait.fft.rfft(plait.index_add(plait.zeros((PLANES, 2 * CELLS)), corners, weights))

    angular = 2 * math.pi * plait.fft.rfftfreq(2 * CELLS, d=STEP)
    half_widths = NARROWEST * plait.exp(WIDTH_STEP * plait.arange(PLANES))[:, None]
    profiles = plait.exp(-0.5 * temperature * (DOPPLER * angular) ** 2 - half_widths * angular)
    density = 1e-21 / BOLTZMANN * fraction * PRESSURE / temperature
    coefficient = density / STEP * plait.fft.irfft(plait.sum(bins * profiles, axis=0))[:CELLS]
    return plait.exp(-coefficient * LENGTH)


def misfit(logarithms: Array, measured: Array) -> Array:
    return plait.mean((transmittance(*plait.exp(logarithms)) - measured) ** 2)


@plait.compile
def descend(logarithms: Array, velocity: Array, measured: Array) -> tuple[Array, Array]:
    velocity = MOMENTUM * velocity - RATE * plait.grad(misfit)(logarithms, measured)
    return logarithms + velocity, velocity


def main() -> None:
    measured = transmittance(plait.asarray(1200.0), plait.asarray(0.02))
    measured += 0.002 * plait.random.normal(plait.random.key(0), measured.shape)
    logarithms, velocity = plait.log(plait.asarray([600.0, 0.005])), plait.zeros(2)
    for step in range(101):
        if step % 20 == 0:
            temperature, fraction = map(float, plait.exp(logarithms))
            print(f"step {step:3}: {temperature:6.1f} K, mole fraction {fraction:.5f}")
        logarithms, velocity = descend(logarithms, velocity, measured)
    print("   truth: 1200.0 K, mole fraction 0.02000")


if __name__ == "__main__":
    main()
