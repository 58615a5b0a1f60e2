"""The parts of make_reference.py."""
