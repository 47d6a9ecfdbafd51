"""Converts between the units in units.txt, exactly until the last rounding."""

from __future__ import annotations

import difflib
import re
import unicodedata
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple


class Unit(NamedTuple):
    measures: str
    size: Fraction
    offset: Fraction  # Added before scaling; only temperatures have one.


def read_units() -> dict[str, Unit]:
    units, measures = {}, ""
    for line in Path(__file__).with_name("units.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            measures = line.strip("[]")
        elif line and not line.startswith("#"):
            definition, names = line.split(": ")
            size, _, offset = definition.partition(" + ")
            units.update(dict.fromkeys(names.split(", "), Unit(measures, Fraction(size), Fraction(offset or 0))))
    return units


UNITS = read_units()


def find(written: str) -> Unit:
    name = re.sub(r"(?i)°|degrees?|[\^.]", "", unicodedata.normalize("NFKC", written))
    name = " ".join(name.replace("_", " ").replace("-", " ").split())
    lower = name.lower()
    # As written first, since Mb is not MB.
    for form in (name, lower, lower.removesuffix("s"), lower.removesuffix("es"), lower.replace("s per", " per")):
        if form in UNITS:
            return UNITS[form]
    if lower.removesuffix("s") == "ton":
        raise ValueError("say which ton: metric ton or short ton")
    close = difflib.get_close_matches(lower, UNITS, n=3, cutoff=0.7)
    raise ValueError(f"the unit {written!r} is not known" + (f"; did you mean {' or '.join(close)}?" if close else ""))


def run(value: float, from_unit: str, to_unit: str) -> dict[str, object]:
    source, target = find(from_unit), find(to_unit)
    if source.measures != target.measures:
        hint = "; for a volume, say fluid ounce" if UNITS["oz"] in (source, target) else ""
        raise ValueError(f"{from_unit} measures {source.measures} and {to_unit} measures {target.measures}{hint}")
    if source.measures == "temperature" and Fraction(str(value)) + source.offset < 0:
        raise ValueError(f"{value} {from_unit} is below absolute zero")
    exact = (Fraction(str(value)) + source.offset) * source.size / target.size - target.offset
    return {"value": exact.numerator if exact.denominator == 1 else float(f"{float(exact):.10g}"), "unit": to_unit}
