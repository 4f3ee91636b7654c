"""Which classes and features of a dataset are those of the model that is fine-tuned on it."""

from pathlib import PurePath

from tfpointseg.datasets import Schema
from tfpointseg.datasets.class_names import ASPRS_GROUND, match_names
from tfpointseg.records.manifest import Manifest


def match_classes(old: Schema, new: Schema, las_codes: bool = False) -> dict[int, int]:
    """For each class of `new`, that of `old` with its name or, if both use one code table, with its code.

    They do if each name that they share has a code in common. If they share none, `old` must have ASPRS's
    ground, and `las_codes` must say that `new` has the codes of LAS files.
    """
    theirs, ours = list(old.classes.values()), list(new.classes.values())
    matches = match_names(old.class_names, new.class_names)
    agreed = [bool({*ours[own]} & {*theirs[other]}) for own, other in matches.items()]
    if not (all(agreed) if agreed else las_codes and ASPRS_GROUND in old.classes.get("ground", ())):
        return matches
    owners = {code: at for at, codes in enumerate(theirs) for code in codes}
    for place, codes in enumerate(ours):
        if place not in matches and (known := [owners[code] for code in codes if code in owners]):
            matches[place] = known[0]
    return dict(sorted(matches.items()))


def has_las_codes(manifest: Manifest) -> bool:
    """Whether the records were built from the classification field of LAS files."""
    suffixes = {PurePath(name).suffix.lower() for name in manifest.dataset["splits"]["train"]}
    standard = manifest.spec.reading.label in (None, "classification")
    return standard and bool(suffixes) and suffixes <= {".las", ".laz"}
