"""Places and tiles as polygons in a GeoPackage 1.3, with a pair of layers for each CRS."""

import sqlite3
import struct
from pathlib import Path

import pyproj

from tfpointseg.review.file_review import UNLIKE, FileReview, Ring

MARK = "Written by tfpointseg predict --report"
_UNDEFINED_CARTESIAN = -1
_FIRST_OWN_ID = 100_000
_SCHEMA = """
PRAGMA application_id = 0x47504B47;
PRAGMA user_version = 10300;
PRAGMA journal_mode = OFF;
CREATE TABLE gpkg_spatial_ref_sys (
    srs_name TEXT NOT NULL, srs_id INTEGER PRIMARY KEY, organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id));
CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name), column_name TEXT NOT NULL,
    geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id),
    z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
INSERT INTO gpkg_spatial_ref_sys VALUES
    ('Undefined Cartesian SRS', -1, 'NONE', -1, 'undefined', NULL),
    ('Undefined geographic SRS', 0, 'NONE', 0, 'undefined', NULL);
"""
_COLUMNS = {
    "places": "tile TEXT, place INTEGER, reason TEXT, detail TEXT, doubt REAL, x REAL, y REAL",
    "tiles": "tile TEXT, doubt REAL, area REAL, places INTEGER",
}


class GeoPackage:
    """Writes a new file, which is whole once `close` has returned."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        self._database.executescript(_SCHEMA)
        self._add_crs(pyproj.CRS(4326))  # The standard asks for it.
        self._layers: dict[str | None, tuple[str, int]] = {}
        self._suffixes: dict[int, str] = {}

    def add(self, name: str, review: FileReview) -> None:
        if not review.box:
            return
        suffix, srs = self._layers_of(review.crs)
        places: list[tuple] = [
            (it.stored_outline, number, it.reasons[0], ", ".join(it.reasons), it.doubt, *it.stored_worst)
            for number, it in enumerate(review.places, 1)
        ]
        if review.unlike:
            middle = [sum(axis) / len(axis) for axis in zip(*review.stored_outline, strict=True)]
            places.append(
                (review.stored_outline, 0, UNLIKE, "; ".join(review.unlike), review.unlike_doubt, *middle)
            )
        self._database.executemany(
            f"INSERT INTO places{suffix} VALUES (NULL, ?, ?, ?, ?, ?, round(?, 1), ?, ?)",
            [(_polygon(ring, srs), name, *fields) for ring, *fields in places],
        )
        doubt = review.doubt + review.unlike_doubt
        self._database.execute(
            f"INSERT INTO tiles{suffix} VALUES (NULL, ?, ?, round(?, 1), round(?, 1), ?)",
            (_polygon(review.stored_outline, srs), name, doubt, review.area, len(review.places)),
        )

    def close(self) -> None:
        if not self._layers:  # GDAL opens no file without a layer.
            self._layers_of(None)
        self._database.commit()
        self._database.close()

    def _layers_of(self, wkt: str | None) -> tuple[str, int]:
        """The end of the layers' names, and the number of their CRS."""
        if wkt not in self._layers:
            srs = self._add_crs(pyproj.CRS(wkt)) if wkt else _UNDEFINED_CARTESIAN
            if srs not in self._suffixes:
                self._suffixes[srs] = f"_{len(self._suffixes) + 1}" if self._suffixes else ""
                for kind, columns in _COLUMNS.items():
                    self._add_layer(kind + self._suffixes[srs], columns, srs)
            self._layers[wkt] = self._suffixes[srs], srs
        return self._layers[wkt]

    def _add_layer(self, name: str, columns: str, srs: int) -> None:
        run = self._database.execute
        run(f"CREATE TABLE {name} (fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom POLYGON, {columns})")
        run(
            "INSERT INTO gpkg_contents (table_name, data_type, identifier, description, srs_id) "
            "VALUES (?, 'features', ?, ?, ?)",
            (name, name, MARK, srs),
        )
        run("INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', 'POLYGON', ?, 0, 0)", (name, srs))

    def _add_crs(self, crs: pyproj.CRS) -> int:
        run = self._database.execute
        code = crs.to_epsg(min_confidence=90)
        srs = code or max(
            _FIRST_OWN_ID, run("SELECT max(srs_id) + 1 FROM gpkg_spatial_ref_sys").fetchone()[0]
        )
        try:
            definition = crs.to_wkt("WKT1_GDAL")
        except pyproj.exceptions.CRSError:  # Some projections have no name in WKT 1, and GDAL reads both.
            definition = crs.to_wkt()
        row = (crs.name, srs, "EPSG" if code else "NONE", srs, definition)
        run("INSERT OR IGNORE INTO gpkg_spatial_ref_sys VALUES (?, ?, ?, ?, ?, NULL)", row)
        return srs


def _polygon(ring: Ring, srs: int) -> bytes:
    """The standard's header with an envelope, and then WKB; all little-endian."""
    x, y = zip(*ring, strict=True)
    closed = [value for corner in (*ring, ring[0]) for value in corner]
    header = struct.pack("<2sBBi4d", b"GP", 0, 0b11, srs, min(x), max(x), min(y), max(y))
    return header + struct.pack(f"<BIII{len(closed)}d", 1, 3, 1, len(ring) + 1, *closed)
