"""Builds and runs the code in the manual, and compares what it prints with what the page shows.

A page under docs/backends runs on the back end that it is named after, and any other on the CPU.
PLAIT_TEST_DEVICES and PLAIT_TEST_REQUIRE mean what they do in the other tests.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

from blocks import SEPARATOR, PageError, blocks_of, c_program, placed, python_program
from manual import ROOT, name_of, pages

import plait

EXIT_SKIPPED = 77
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
# The pages that start MPI are one process, which needs no daemon and no network.
MPI_ALONE = {
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self",
    "HWLOC_COMPONENTS": "-gl,-opencl",
}
NUMBER = re.compile(r" *(-?\d+\.\d*(?:e[-+]?\d+)?) *")


def is_same_number(printed, shown):
    """Machines differ in the last bits, which can also turn the rounding of the last decimal."""
    decimals = -Decimal(shown).as_tuple().exponent
    last_place = 1.5 * 10**-decimals if decimals >= 2 else 0
    return math.isclose(float(printed), float(shown), rel_tol=1e-4, abs_tol=last_place)


def is_same_output(printed, shown):
    """NumPy's layout pads numbers by their length, so the spaces around them do not count."""
    ours, theirs = (NUMBER.split(text.strip()) for text in (printed, shown))
    return ours[::2] == theirs[::2] and all(map(is_same_number, ours[1::2], theirs[1::2]))


def call(command, where, folder, environment=None):
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise PageError(f"{where}: exit status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def programs_of(blocks, options, folder):
    """Builds each program, and gives the command that runs it and the blocks that it holds."""
    fragments = [block for block in blocks if block.language == "c" and not block.is_whole]
    texts = [(placed(block), [block]) for block in blocks if block.is_whole]
    if fragments:
        texts.append((c_program(fragments), fragments))
    for number, (text, held) in enumerate(texts):
        program = folder / f"program{number}"
        program.with_suffix(".c").write_text(text)
        names = ["plait", *(f"plait-{x}" for x in ("io", "mpi") if f"<plait/{x}.h>" in text)]
        command = [options.cc, "-std=c11", *WARNINGS, f"-I{ROOT}/include", f"-I{ROOT}/tests/docs"]
        command += [f"{program}.c", "-o", program, f"-L{options.libraries}"]
        command += [f"-Wl,-rpath,{options.libraries}", *(f"-l{name}" for name in names), "-lm"]
        call(command, held[0], folder)
        yield [program], held
    if scripts := [block for block in blocks if block.language == "python"]:
        yield [sys.executable, "-W", "error", "-c", python_program(scripts)], scripts


def check_page(page, options, selector):
    """Only builds, if there is no device. Gives the number of blocks."""
    blocks = blocks_of(page)
    with tempfile.TemporaryDirectory() as folder:
        for command, held in programs_of(blocks, options, Path(folder)):
            if selector is None:
                continue
            environment = os.environ | MPI_ALONE | {"PLAIT_DEVICE": selector}
            printed = call(command, held[0], folder, environment)
            parts = printed.removesuffix(SEPARATOR).split(SEPARATOR)
            for block, part in zip(held, parts, strict=True):
                if block.output is not None and not is_same_output(part, block.output):
                    raise PageError(f"{block}: the page shows\n{block.output}but it prints\n{part}")
    return len(blocks)


def find_selector(backend):
    chosen = os.environ.get("PLAIT_TEST_DEVICES") or backend
    selector = next((each for each in chosen.split(",") if each.startswith(backend)), None)
    if selector is None:
        print(f"skipped: PLAIT_TEST_DEVICES leaves out {backend}")
        return None
    try:
        plait.Device(selector)
    except plait.DeviceError as error:
        if backend in os.environ.get("PLAIT_TEST_REQUIRE", "").split(","):
            raise
        print(f"skipped, once built: {error}")
        return None
    return selector


def backend_of(page):
    return page.stem if page.parent.name == "backends" else "cpu"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=os.path.abspath, help="the folder that holds libplait")
    parser.add_argument("backend")
    parser.add_argument("--cc", default="cc")
    parser.add_argument("--only", default="", help="a pattern for the names of the pages to run")
    options = parser.parse_args()

    selector = find_selector(options.backend)
    failures = count = 0
    for page in pages():
        # The reference shows declarations, which are copied from code that is compiled.
        if "reference" in page.relative_to(ROOT).parts or backend_of(page) != options.backend:
            continue
        try:
            if re.search(options.only, name_of(page)):
                count += check_page(page, options, selector)
        except PageError as error:
            print(f"FAILED: {error}")
            failures += 1
    print(f"{count} blocks passed, and {failures} pages failed")
    if failures or not count:
        return 1
    return 0 if selector else EXIT_SKIPPED


if __name__ == "__main__":
    sys.exit(main())
