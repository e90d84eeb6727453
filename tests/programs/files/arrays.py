"""Saves 16 MB with HDF5, which comes from a NumPy array, and a text through Python's own files."""

from pathlib import Path

import h5py
import numpy

field = numpy.ones(2_000_000)
with h5py.File("field.h5", "w") as out:
    out["field"] = field
with h5py.File("field.h5") as back:
    assert back["field"][:].sum() == field.size
Path("notes").write_text("0123456789" * 1000)
