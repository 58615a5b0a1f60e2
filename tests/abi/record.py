"""Compares the public interface of a build with its record, NAME.txt in this folder.

The build's target `record_abi` runs this with --add, which takes in whatever has been added, and
still refuses anything that would break a program.
"""

import argparse
import importlib
import sys
from pathlib import Path

import c_interface
import compatibility
import python_interface

HEADING = """\
# What programs may rely on. Nothing here may go or change. To record what has been added, run
# cmake --build BUILD --target record_abi
"""


def read(path):
    interface, place = {}, None
    for line in path.read_text().splitlines() if path.exists() else ():
        if line.startswith("["):
            place = line.strip("[]")
        elif line and not line.startswith("#"):
            item, _, definition = line.partition(": ")
            interface[place, item] = definition
    return interface


def write(path, interface):
    sections = {}
    for (place, item), definition in interface.items():
        sections.setdefault(place, [f"\n[{place}]\n"]).append(f"{item}: {definition}\n")
    path.write_text(HEADING + "".join(line for lines in sections.values() for line in lines))


def settle(path, interface, faults, *, may_add):
    """Gives the complaints. If there are none, the record is that of `interface`."""
    recorded = read(path)
    if faults := faults + compatibility.breaks(recorded, interface):
        return ["This would break programs:", *faults]
    additions = compatibility.additions(recorded, interface)
    if additions and not may_add:
        return ["This is new. To keep it for ever, build the target record_abi:", *additions]
    if additions:
        write(path, interface)
    return []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--add", action="store_true")
    parser.add_argument("--castxml", default="castxml")
    parser.add_argument("--headers", nargs="+", type=Path)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--library", help="a shared library, which --headers declare")
    subject.add_argument("--module", help="a Python module")
    options = parser.parse_args()

    if options.module:
        interface, faults = python_interface.describe(importlib.import_module(options.module))
    else:
        symbols = c_interface.exported_symbols(options.library)
        interface, faults = c_interface.describe(options.castxml, options.headers, symbols)
    path = Path(__file__).with_name(f"{options.name}.txt")
    if complaints := settle(path, interface, faults, may_add=options.add):
        sys.exit("\n  ".join(complaints))
    print(f"{path.name} records all {len(interface)} items.")


if __name__ == "__main__":
    main()
