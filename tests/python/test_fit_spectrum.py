"""The example that fits a spectrum finds the state that made it."""

import re
import runpy
from pathlib import Path

import pytest


def test_the_fit_converges(device, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/fit_spectrum.py"), run_name="__main__")
    *_, fitted, truth = re.findall(r"([\d.]+) K, mole fraction ([\d.]+)", capsys.readouterr().out)
    assert list(map(float, fitted)) == pytest.approx(list(map(float, truth)), rel=0.01)
