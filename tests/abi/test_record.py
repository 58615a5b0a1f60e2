"""The record notices each kind of break, and takes in each kind of growth only when asked."""

import os
import re
import tempfile
import types
import unittest
from pathlib import Path

import c_interface
import python_interface
import record

HEADER = """
#define PLAIT_MAX_RANK 16
#define PLAIT_FILE_MAX_TENSORS 100
typedef enum kind { RED = 0, BLUE = 1 } kind;
typedef struct pair { int a; int b; } pair;
typedef struct options { unsigned long size; double rate; char flag; } options;
typedef int (*callback)(void *context);
int copy(const char *from, const char *to);
void stop(void);
"""
# The text before and after, and the complaint, which is None for growth.
C_CHANGES = [
    ("void stop(void);", "", "function stop is gone"),
    ("int copy", "long copy", "function copy was"),
    ("*from, const char *to", "*to, const char *from", "function copy was"),
    ("const char *to", "char *to", "function copy was"),
    ("void *context", "void *context, int more", "typedef callback was"),
    ("BLUE = 1", "GREEN, BLUE", "value kind.BLUE was `1`, and is `2`"),
    (", BLUE = 1", "", "value kind.BLUE is gone"),
    ("int a; int b;", "int b; int a;", "field pair.a was"),
    ("int a;", "float a;", "field pair.a was"),
    ("int b;", "int b; int c;", "struct pair cannot grow"),
    ("double rate;", "double first; double rate;", "field options.rate was"),
    ("char flag;", "", "field options.flag is gone"),
    ("char flag;", "char flag; char in_padding;", "must grow from byte 24 on"),
    ("char flag;", "char flag; double more; char last;", "with no padding"),
    ("RANK 16", "RANK 32", "macro PLAIT_MAX_RANK was"),
    ("#define PLAIT_MAX_RANK 16", "", "macro PLAIT_MAX_RANK is gone"),
    ("TENSORS 100", "TENSORS 99", "macro PLAIT_FILE_MAX_TENSORS was"),
    ("TENSORS 100", "TENSORS 101", None),
    ("void stop(void);", "void stop(void); void start(void);", None),
    ("BLUE = 1", "BLUE = 1, GREEN = 2", None),
    ("char flag;", "char flag; double more;", None),
]

MODULE = """
from typing import NamedTuple
__all__ = ["Box", "Failure", "total"]
class Failure(ValueError): pass
class _Result(NamedTuple):
    low: int
class Box:
    width: int
    def __init__(self, *items): pass
    def open(self): pass
def total(x, /, start=0, *, axis=None) -> _Result: pass
"""
PYTHON_CHANGES = [
    (', "total"', "", "function total is gone"),
    ("axis=None", "axes=None", "function total was"),
    ("axis=None", "axis=0", "function total was"),
    ("axis=None", "axis=None, needed", "function total was"),
    ("start=0", "first=0, start=0", "function total was"),
    ("start=0, *", "*, start=0", "function total was"),
    ("/, start=0", "start=0, /", "function total was"),
    ("*items", "lid=None, *items", "function Box was"),
    ("def open", "def shut", "function Box.open is gone"),
    ("width", "breadth", "attribute Box.width is gone"),
    ("low: int", "low: int; high: int = 0", "result total was"),
    ("ValueError", "TypeError", "class Failure was"),
    ("class Box:", "def stray(): pass\nclass Box:", "stray is public, but not in __all__"),
    ("axis=None", "axis=None, keepdims=False", None),
    ("start=0", "start=0, step=1", None),
    ("width: int", "width: int; height: int", None),
]


class Record(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def describe_c(self, source, symbols=None):
        header = self.folder / "library.h"
        header.write_text(source)
        symbols = symbols or set(re.findall(r"(\w+)\(\w", source))
        return c_interface.describe(os.environ.get("CASTXML", "castxml"), [header], symbols)

    def describe_python(self, source):
        module = types.ModuleType("library")
        exec(source, vars(module))
        return python_interface.describe(module)

    def check(self, describe, source, changes):
        path = self.folder / "library.txt"
        self.assertEqual(record.settle(path, *describe(source), may_add=True), [])
        original = path.read_text()
        for before, after, complaint in changes:
            with self.subTest(before=before, after=after):
                path.write_text(original)
                changed = describe(source.replace(before, after))
                said = "\n".join(record.settle(path, *changed, may_add=False))
                self.assertIn(complaint or "This is new", said)
                self.assertEqual(path.read_text(), original)
                is_refused = bool(record.settle(path, *changed, may_add=True))
                self.assertEqual(is_refused, bool(complaint))
                self.assertEqual(path.read_text() == original, is_refused)
                self.assertEqual(bool(record.settle(path, *changed, may_add=False)), is_refused)

    def test_c(self):
        self.check(self.describe_c, HEADER, C_CHANGES)

    def test_python(self):
        self.check(self.describe_python, MODULE, PYTHON_CHANGES)

    def test_symbols_must_be_those_declared(self):
        _, faults = self.describe_c(HEADER, {"copy", "helper"})
        expected = ["stop is declared, but not exported", "helper is exported, but not declared"]
        self.assertEqual(faults, expected)


if __name__ == "__main__":
    unittest.main()
