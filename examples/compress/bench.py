"""Compress real source code, prove that it comes back whole, and print the size."""

import argparse
import pathlib

import lzss

text = pathlib.Path(argparse.__file__).read_bytes()[:40_000]
packed = lzss.compress(text)
if lzss.decompress(packed) != text:
    raise SystemExit("The text did not survive the round trip.")
print(f"size_bytes: {len(packed)}")
