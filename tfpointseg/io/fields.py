"""Which of a file's named fields are its coordinates, its class and its features."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

AXES = ("x", "y", "z")
COLOURS = ("red", "green", "blue")
RETURNS = ("return_number", "number_of_returns")
# Other fields, such as GPS time, say where a point was rather than what it is, so the user must ask for them.
STANDARD_FEATURES = ("intensity", *RETURNS, *COLOURS)

# Where a file has several spellings of one role, the earliest wins: NPM3D's `label` is an instance number.
_SPELLINGS = {
    "x": ("x", "easting", "east", "posx", "pointx", "xcoord", "e"),
    "y": ("y", "northing", "north", "posy", "pointy", "ycoord", "n"),
    "z": ("z", "elevation", "elev", "height", "altitude", "posz", "pointz", "zcoord", "h"),
    "class": ("class", "classification", "label", "labels", "semanticlabel", "semantic", "labelseg"),
    "intensity": ("intensity", "intensities", "reflectance", "reflectivity", "remission", "i"),
    "return_number": ("returnnumber", "returnnum"),
    "number_of_returns": ("numberofreturns", "numreturns"),
    "red": ("red", "r", "diffusered", "rf"),
    "green": ("green", "g", "diffusegreen", "gf"),
    "blue": ("blue", "b", "diffuseblue", "bf"),
    "longitude": ("longitude", "lon", "long", "lng"),
}
_ROLE_AND_RANK = {name: (role, rank) for role, names in _SPELLINGS.items() for rank, name in enumerate(names)}
_OTHER_NAMES = {"id", "index", "nx", "ny", "nz", "time", "gpstime", "instance", "confidence"}
_UNIT = re.compile(r"[(\[](.*)[)\]]\s*$")


def plain(name: str) -> str:
    """A name without letter case, punctuation, a bracketed unit or CloudCompare's prefix."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", name).strip().casefold().removeprefix("scalar_"))


def role_of(name: str) -> str:
    """What a field is, such as `intensity` for `scalar_Reflectance`; otherwise its plain name."""
    return _ROLE_AND_RANK.get(plain(name), (plain(name), 0))[0]


def is_known(name: str) -> bool:
    """Whether it is a common name for a field, and so no word of prose."""
    return plain(name) in _ROLE_AND_RANK or plain(name) in _OTHER_NAMES


def unit_of(name: str) -> str | None:
    """The unit in a name such as `Z (ft)`."""
    match = _UNIT.search(name)
    return match[1] if match else None


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name`, numbered if need be, so that a new field never replaces one of the user's."""
    taken = {plain(other) for other in taken}
    candidates = [name, *(f"{name}_{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if plain(candidate) not in taken)


@dataclass(frozen=True)
class Fields:
    """A file's own names for its fields.

    Attributes:
        xyz: The coordinates that it has, of x, y and z.
        label: The field that holds the class.
        features: The remaining fields, by feature name.
    """

    xyz: tuple[str, ...]
    label: str | None
    features: dict[str, str]

    @classmethod
    def among(cls, names: Iterable[str], label: str | None = None) -> "Fields":
        names = list(names)
        best: dict[str, str] = {}
        for name in sorted(names, key=lambda name: _ROLE_AND_RANK.get(plain(name), ("", 0))[1]):
            best.setdefault(role_of(name), name)
        xyz = tuple(best[axis] for axis in AXES if axis in best)
        if label is None:
            label = best.get("class")
        elif label not in names:
            label = next((name for name in names if plain(name) == plain(label or "")), None)

        features: dict[str, str] = {}
        for name in names:
            role = role_of(name)
            # No class is ever a feature: a model would learn to copy it.
            if role and role != "class" and name not in (*xyz, label):
                features.setdefault(role if role in _SPELLINGS and best[role] == name else name, name)
        return cls(xyz, label, features)

    def feature(self, wanted: str) -> str | None:
        """The field that a feature name, in any of its spellings, stands for."""
        by_plain_name = {plain(name): name for name in reversed(self.features.values())}
        return (
            self.features.get(wanted)
            or by_plain_name.get(plain(wanted))
            or self.features.get(role_of(wanted))
        )
