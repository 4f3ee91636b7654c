"""Names for class codes when no dataset gives any."""

from collections.abc import Iterable, Sequence

from tfpointseg.datasets.layouts import layout_of
from tfpointseg.datasets.schema import Schema
from tfpointseg.io import PointFile

# LAS 1.4, revision 15. Codes 8 and 12 had these meanings up to LAS 1.3 and are reserved since.
ASPRS_NAMES = {
    0: "never classified",
    1: "unclassified",
    2: "ground",
    3: "low vegetation",
    4: "medium vegetation",
    5: "high vegetation",
    6: "building",
    7: "low noise",
    8: "model key point",
    9: "water",
    10: "rail",
    11: "road surface",
    12: "overlap",
    13: "wire guard",
    14: "wire conductor",
    15: "transmission tower",
    16: "wire connector",
    17: "bridge deck",
    18: "high noise",
    19: "overhead structure",
    20: "ignored ground",
    21: "snow",
    22: "temporal exclusion",
}
ASPRS_GROUND = 2
# The bundled models' names, and what `inspect` and most datasets call the same class.
_SYNONYMS = [("other", "unclassified"), ("natural", "vegetation"), ("car", "vehicle")]


def match_names(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each place in `new`, that of the same name in `old`, or else of a synonym that `new` lacks."""
    synonyms = {name: other for pair in _SYNONYMS for name, other in (pair, pair[::-1]) if other not in new}
    names = [name if name in old else synonyms.get(name, name) for name in new]
    return {place: old.index(name) for place, name in enumerate(names) if name in old}


def uses_asprs_codes(files: Sequence[PointFile]) -> bool:
    """Whether the codes come from the standard classification field of LAS files."""
    return all(
        file.path.suffix.lower() in (".las", ".laz") and file.options.label in (None, "classification")
        for file in files
    )


def name_codes(codes: Iterable[int], files: Sequence[PointFile] = ()) -> dict[int, str]:
    """The benchmark's or the ASPRS name of each code of these files, or else `class <code>`."""
    known: dict[int, str] = {}
    if layout := layout_of(files):
        known = {code: name for name, own in layout.schema.classes.items() for code in own}
    elif files and uses_asprs_codes(files):
        known = ASPRS_NAMES
    return {code: known.get(code, f"class {code}") for code in codes}


def named_class(schema: Schema, name: str) -> int | None:
    """The index of the class with this lower-case name, in any case."""
    return next((number for number, own in enumerate(schema.classes) if own.lower() == name), None)


def ground_class(schema: Schema) -> int | None:
    """The index of the class that is named ground, or else has code 2."""
    if (named := named_class(schema, "ground")) is not None:
        return named
    # A benchmark's code 2 is a wall or a bicycle.
    listing = (number for number, codes in enumerate(schema.classes.values()) if ASPRS_GROUND in codes)
    return None if schema.layout else next(listing, None)


def water_codes(schema: Schema) -> tuple[int, ...]:
    """By name alone, since code 9 is a tree or a car in many other tables."""
    water = named_class(schema, "water")
    return () if water is None else list(schema.classes.values())[water]
