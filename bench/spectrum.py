"""PyTorch's side of the spectrum workload: the steps of examples/spectrum, with linear weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from expressions import Array

LOW, STEP, POINTS, GUARD, PERIOD = 4100.0, 0.004, 75001, 3, 153600
GAUSSIAN_NODES, LORENTZIAN_NODES = 3, 7
TEMPERATURE, PRESSURE, FRACTION = 2000.0, 0.1, 0.1
C2, BOLTZMANN, ATOMIC_MASS, LIGHT_SPEED = 1.438776877, 1.380649e-23, 1.66053906660e-27, 299792458
CO = 5
COLUMNS = [(2, 3), (3, 15), (15, 25), (35, 40), (40, 45), (45, 55), (55, 59), (59, 67)]


def relative_error(folder: Path, got: Array, repeats: int) -> float:
    exact = repeats * np.load(folder / "cases" / "co_doppler.npy")
    return float(np.linalg.norm(got - exact) / np.linalg.norm(exact))


def read_species(folder: Path) -> tuple[Array, Array]:
    """Each isotopologue's mass, and its ln(Q(296 K) / Q(T))."""
    masses = np.loadtxt(folder / "masses.csv", delimiter=",", skiprows=1, usecols=(0, 4))
    sums = np.loadtxt(folder / f"q_{CO:02}.csv", delimiter=",", skiprows=1)
    cold, hot = (sums[sums[:, 2] == temperature, 3] for temperature in (296, TEMPERATURE))
    return masses[masses[:, 0] == CO, 1], np.log(cold / hot)


def cover(widths: Array, nodes: int) -> tuple[float, float]:
    """The origin and step of a grid of logarithms."""
    low, high = math.log(widths.min()) - 1e-3, math.log(widths.max()) + 1e-3
    return low, (high - low) / (nodes - 1)


def make(torch: Any, device: str, folder: Path, repeats: int) -> tuple[Callable[..., Array], Array]:
    """The spectrum as a function of a tensor that holds the state, and that tensor."""
    records = (folder / "lines" / "co_hitemp_4100_4400.par").read_text().splitlines()
    fields = np.array([[float(record[a:b]) for a, b in COLUMNS] for record in records])
    fields = fields[(fields[:, 1] >= LOW) & (fields[:, 1] <= LOW + STEP * (POINTS - 1))]
    number, centre, intensity, air, own, energy, exponent, shift = np.tile(fields.T, repeats)
    species = number.astype(int) - 1
    masses, log_sums = read_species(folder / "partition")

    reduced = centre / LIGHT_SPEED * np.sqrt(BOLTZMANN / (masses[species] * ATOMIC_MASS))
    s_origin, s_step = cover(reduced, GAUSSIAN_NODES)
    widths = (air + FRACTION * (own - air)) * (296 / TEMPERATURE) ** exponent
    g_origin, g_step = cover(widths, LORENTZIAN_NODES)
    s_fraction, s_node = np.modf((np.log(reduced) - s_origin) / s_step)
    cell_fraction, cell = np.modf((centre - LOW) / STEP + GUARD)
    log_intensity = np.log(1e20 * intensity / -np.expm1(-C2 * centre / 296))

    def floats(*arrays: Array) -> list[Array]:
        return [torch.tensor(a, dtype=torch.float32, device=device) for a in arrays]

    def integers(*arrays: Array) -> list[Array]:
        return [torch.tensor(a, device=device).int() for a in arrays]

    corners = np.array(list(itertools.product((0, 1), repeat=3))).T
    planes = np.arange(GAUSSIAN_NODES * LORENTZIAN_NODES)[:, None]
    offsets = (corners[0] * LORENTZIAN_NODES + corners[1]) * PERIOD + corners[2]
    species, s_node, cell, offsets = integers(species, s_node, cell, offsets)
    centre, air, own, energy, exponent, shift = floats(centre, air, own, energy, exponent, shift)
    log_intensity, s_fraction, cell_fraction = floats(log_intensity, s_fraction, cell_fraction)
    log_sums, roots, deviations, half_widths, angular = floats(
        log_sums,
        1 - corners,
        np.exp(s_origin + s_step * (planes // LORENTZIAN_NODES)),
        np.exp(g_origin + g_step * (planes % LORENTZIAN_NODES)),
        2 * np.pi * np.fft.rfftfreq(PERIOD, STEP),
    )

    def spectrum(state: Array) -> Array:
        temperature, pressure, fraction = state[0], state[1], state[2]
        atmospheres = pressure / 1.01325
        heating = C2 * (1 / 296 - 1 / temperature)
        strength = torch.exp(log_intensity + energy * heating + log_sums[species])
        strength = strength * -torch.expm1(-C2 * centre / temperature)
        log_width = torch.log(air + fraction * (own - air)) + exponent * torch.log(
            296 / temperature
        )
        g_place = (log_width - g_origin) / g_step
        place = cell_fraction + shift * (atmospheres / STEP)
        weights = strength[:, None]
        for axis, t in enumerate([s_fraction, g_place - g_place.floor(), place - place.floor()]):
            weights = weights * (t[:, None] - roots[axis]).abs()
        plane = s_node * LORENTZIAN_NODES + g_place.floor().int()
        index = (plane * PERIOD + cell + place.floor().int())[:, None] + offsets
        flat = torch.zeros(GAUSSIAN_NODES * LORENTZIAN_NODES * PERIOD, device=device)
        flat = flat.index_add(0, index.ravel(), weights.ravel())
        bins = torch.view_as_real(torch.fft.rfft(flat.view(-1, PERIOD)))
        gaussian = 0.5 * temperature * (deviations * angular) ** 2
        profiles = torch.exp(-gaussian - atmospheres * half_widths * angular)
        total = torch.view_as_complex((bins * profiles[:, :, None]).sum(0))
        density = (1e-21 / BOLTZMANN / STEP) * fraction * pressure / temperature
        return (torch.fft.irfft(total)[GUARD : GUARD + POINTS] * density).clamp(min=0)

    return spectrum, floats(np.array([TEMPERATURE, PRESSURE, FRACTION]))[0]
