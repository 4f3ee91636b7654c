"""PLY, in ASCII or either byte order. Faces and other elements pass through untouched."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import BinaryIO

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.binary_rows import COPY_BYTES, BinaryRows
from tfpointseg.io.damage import check_point_count, damaged, opened
from tfpointseg.io.row_file import MAX_HEADER_BYTES, RowFile, Rows, line_end

_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8"},
}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class _Element:
    """`properties` holds a type for each scalar, and the types of its length and items for each list."""

    name: str
    count: int
    last_line: int
    properties: dict[str, list[np.dtype]] = field(default_factory=dict)

    @property
    def has_lists(self) -> bool:
        return any(len(types) > 1 for types in self.properties.values())

    @property
    def least_bytes(self) -> int:
        """Its size if every face is a triangle and every other list is empty."""
        return self.count * sum(
            types[0].itemsize + 3 * types[-1].itemsize * (name in ("vertex_indices", "vertex_index"))
            for name, types in self.properties.items()
        )


@dataclass
class _Header:
    lines: list[bytes]
    byte_order: str
    elements: list[_Element]

    @property
    def vertices(self) -> _Element:
        return next(element for element in self.elements if element.name == "vertex")


class PlyFile(RowFile):
    @cached_property
    def _header(self) -> _Header:
        with opened(self.path) as stream:
            head = stream.read(MAX_HEADER_BYTES)
        if head[:3].lower() != b"ply":
            raise damaged(self.path, "it does not start as a PLY file does")
        end = head.find(b"end_header")
        while end > 0 and head[end - 1] not in b"\r\n":
            end = head.find(b"end_header", end + 1)
        if end < 0:
            raise damaged(self.path, "its header has no end")
        lines = head[:end].splitlines(keepends=True)
        # Binary data may begin with a line feed, so the last line ends as the first one does.
        newline = line_end(lines[0])[-1:]
        lines.append(b"".join(head[end:].partition(newline)[:2]))

        header = _Header(lines, "", [])
        for index, line in enumerate(lines):
            try:
                _read_line(header, index, line.decode(errors="replace").split())
            except (ValueError, LookupError, TypeError) as error:
                raise damaged(
                    self.path, f"line {index + 1} of its header, {line[:80]!r}, is not valid"
                ) from error
        if not header.byte_order or not any(
            each.name == "vertex" and each.properties for each in header.elements
        ):
            raise damaged(self.path, "its header declares no format or no vertices")
        if header.vertices.has_lists:
            raise FileError(
                self.path, "has a list property on its vertices. Export it without that property."
            )
        return header

    @cached_property
    def _rows(self) -> tuple[int, Rows]:
        header, vertices = self._header, self._header.vertices
        position = header.elements.index(vertices)
        before, after = header.elements[:position], header.elements[position + 1 :]
        more_follows = any(element.count for element in after)
        dtypes = {name: types[0] for name, types in vertices.properties.items()}
        with opened(self.path, sum(map(len, header.lines))) as stream:
            for element in before:
                self._skip(stream, element)
            start = stream.tell()
        available = self.path.stat().st_size - start

        if header.byte_order == "=":
            from tfpointseg.io.text_rows import TextRows

            first_line = len(header.lines) + sum(element.count for element in before) + 1
            return start, TextRows(
                self.path,
                start,
                first_line,
                tuple(dtypes),
                dtypes,
                count=vertices.count,
                more_follows=more_follows,
            )
        record = np.dtype(list(dtypes.items()))
        held = max(0, available) // record.itemsize
        check_point_count(self.path, vertices.count, min(held, vertices.count) if more_follows else held)
        if vertices.least_bytes + sum(element.least_bytes for element in after) > available:
            raise damaged(self.path, "its header claims more than it holds, so it is cut short")
        return start, BinaryRows(self.path, start, vertices.count, record, header.byte_order)

    @property
    def rows(self) -> Rows:
        return self._rows[1]

    def write_header(self, output: BinaryIO, added: dict[str, np.dtype]) -> None:
        lines, last = list(self._header.lines), self._header.vertices.last_line
        for name, dtype in added.items():
            declaration = f"property {'float' if dtype.kind == 'f' else 'int'} {'_'.join(name.split())}"
            lines[last] += declaration.encode() + line_end(lines[0])
        output.writelines(lines)
        with opened(self.path, sum(map(len, self._header.lines))) as stream:
            while earlier_elements := stream.read(min(COPY_BYTES, self._rows[0] - stream.tell())):
                output.write(earlier_elements)

    def _skip(self, stream: BinaryIO, element: _Element) -> None:
        """Moves past an element that comes before the vertices."""
        is_text = self._header.byte_order == "="
        size = self.path.stat().st_size
        if not is_text and not element.has_lists:
            stream.seek(min(size, stream.tell() + element.least_bytes))
            return
        for _ in range(element.count):
            if stream.tell() >= size:
                raise damaged(self.path, f"it is cut short within its element {element.name!r}")
            if is_text:
                stream.readline()
                continue
            for types in element.properties.values():
                value = stream.read(types[0].itemsize)
                if len(types) > 1:
                    length = int.from_bytes(value, "big" if self._header.byte_order == ">" else "little")
                    stream.seek(min(size, stream.tell() + length * types[1].itemsize))


def _read_line(header: _Header, index: int, words: list[str]) -> None:
    match words:
        case ["format", encoding, *_]:
            header.byte_order = _BYTE_ORDERS[encoding]
        case ["element", name, count] if count.isdecimal():
            header.elements.append(_Element(name, int(count), index))
        case ["property", "list", length, item, name]:
            _add_property(header, index, name, [length, item])
        case ["property", scalar, *name_words] if name_words:
            _add_property(header, index, " ".join(name_words), [scalar])
        case ["element" | "property", *_]:
            raise ValueError(words)


def _add_property(header: _Header, index: int, name: str, types: list[str]) -> None:
    element = header.elements[-1]
    dtypes = [np.dtype(_TYPES.get(each, each)) for each in types]
    if name in element.properties or any(dtype.kind not in "iuf" for dtype in dtypes):
        raise ValueError(name)
    element.properties[name] = [np.dtype(header.byte_order + dtype.str[1:]) for dtype in dtypes]
    element.last_line = index
