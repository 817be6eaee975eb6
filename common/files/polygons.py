"""OBJ, OFF and PLY files, as vertices (V, 3) and triangles (F, 3) that index them.

trimesh takes a truncated file for a smaller room, fails on a binary PLY that mixes triangles with quadrilaterals,
and fills in the notch of a concave floor.
"""

import re
import struct
from array import array
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from common.files.text import read_text

CUT_SHORT = "the file is cut short"
MOST_LOOSE_VERTICES = 0.05  # as a share of all
PLY_TYPES = dict(zip(("char", "uchar", "short", "ushort", "int", "uint", "float", "double"), "bBhHiIfd"))
PLY_TYPES |= {np.dtype(code).name: code for code in "bBhHiIqQfd"}
# A PLY property's name, its type and, if it is a list, the type of its length; in the codes of `struct`.
Property = tuple[str, str, str | None]


def triangulate(vertices: np.ndarray, corners: array, sizes: array) -> np.ndarray:
    """The triangles of polygons whose corners are listed end to end, with `sizes` corners each."""
    indices, counts = np.array(corners, int), np.array(sizes, int)
    if ((indices < 0) | (indices >= len(vertices))).any():
        raise ValueError(f"a face refers to a vertex that is not among the {len(vertices)} in the file")
    starts = counts.cumsum() - counts
    faces = [indices[starts[(counts == 3) | (counts == 4), None] + [0, 1, 2]]]
    faces += [indices[starts[counts == 4, None] + [0, 2, 3]]]
    for start, count in zip(starts[counts > 4], counts[counts > 4]):
        from ezdxf.math.triangulation import mapbox_earcut_3d  # slow to import, and seldom needed

        polygon = indices[start : start + count]
        outline = vertices[polygon] - vertices[polygon[0]]
        points = np.reshape(list(mapbox_earcut_3d(outline.tolist())), (-1, 3))
        faces.append(polygon[KDTree(outline).query(points)[1]].reshape(-1, 3))
    return np.concatenate(faces)


def read_obj(path: Path) -> tuple[np.ndarray, np.ndarray]:
    text = read_text(path).replace("\\\n", " ")
    coordinates, corners, sizes, line_ends, kind = array("d"), array("q"), array("q"), array("q"), ""
    for statement in re.finditer(r"^[ \t]*(\S+)([^#\n]*)", text, re.MULTILINE):
        kind, fields = statement[1], statement[2].split()
        if kind in ("v", "f") and len(fields) < 3:
            raise ValueError(f"{CUT_SHORT} or damaged at '{statement[0][:40]}'")
        if kind == "v":
            coordinates.extend(map(float, fields[:3]))
        elif kind in ("f", "l"):
            numbers = [int(field.partition("/")[0]) for field in fields]
            indices = [number - 1 if number >= 0 else number + len(coordinates) // 3 for number in numbers]
            (corners if kind == "f" else line_ends).extend(indices)
            sizes.append(len(indices) if kind == "f" else 0)
    vertices = np.reshape(coordinates, (-1, 3))
    faces = triangulate(vertices, corners, sizes)
    # An OBJ has no count and no closing mark. What shows a cut is the vertices whose faces never came.
    loose = len(vertices) - len(np.union1d(corners, line_ends))
    if not text.endswith("\n"):
        tolerated = 0.0
    elif kind == "f":
        tolerated = MOST_LOOSE_VERTICES * len(vertices)
    else:  # a whole file ends with vertices only if it is a point cloud
        tolerated = 0 if len(faces) else len(vertices)
    if kind in ("v", "vt", "vn", "f") and loose > tolerated:
        raise ValueError(
            f"{CUT_SHORT}: {loose} of its {len(vertices)} vertices have no face. "
            "If it is whole, end it with the line '# end'"
        )
    return vertices, faces


def read_off(path: Path) -> tuple[np.ndarray, np.ndarray]:
    text = re.sub(r"#.*|\b[A-Z]*OFF", "", read_text(path))
    counts, *rows = filter(None, map(str.split, text.splitlines()))
    vertex_count, face_count = map(int, counts[:2])
    polygons = rows[vertex_count : vertex_count + face_count]
    if len(rows) < vertex_count + face_count or any(len(row) <= int(row[0]) for row in polygons):
        raise ValueError(CUT_SHORT)
    vertices = np.array([row[:3] for row in rows[:vertex_count]], float)
    corners = array("q", (int(index) for row in polygons for index in row[1 : 1 + int(row[0])]))
    return vertices, triangulate(vertices, corners, array("q", (int(row[0]) for row in polygons)))


def ply_elements(header: str) -> list[tuple[str, int, list[Property]]]:
    """Each element's name, number of rows and properties."""
    elements: list[tuple[str, int, list[Property]]] = []
    for line in header.splitlines():
        match line.split():
            case ["element", name, rows] if rows.isdecimal():
                elements.append((name, int(rows), []))
            case ["property", kind, name] if kind in PLY_TYPES and elements:
                elements[-1][2].append((name, PLY_TYPES[kind], None))
            case ["property", "list", length, kind, name] if {length, kind} <= set(PLY_TYPES) and elements:
                elements[-1][2].append((name, PLY_TYPES[kind], PLY_TYPES[length]))
            case ["element" | "property", *_]:
                raise ValueError(f"its header has the invalid line '{line}'")
    return elements


def read_ply(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The vertices keep the precision that the file gives them."""
    content = path.read_bytes()
    end = re.search(rb"^end_header *\r?\n", content, re.MULTILINE)
    if not end:
        raise ValueError("it has no whole PLY header")
    # Comments may be in any encoding, and mean nothing.
    header = b"\n".join(re.findall(rb"^ *(?:format|element|property)[ -~\t]*", content[: end.start()], re.M))
    elements, body = ply_elements(header.decode()), content[end.end() :]
    order = ">" if b"binary_big_endian" in header else "<"
    if b"format ascii" in header:  # rewritten as a binary file that holds only doubles
        body = np.fromstring(body, sep=" ").astype("<d").tobytes()
        for _, _, properties in elements:
            properties[:] = [(name, "d", length and "d") for name, _, length in properties]

    vertices, corners, sizes, at = np.empty((0, 3)), array("d"), array("q"), 0
    for element, rows, properties in elements:
        if not any(length for _, _, length in properties):
            row = np.dtype([(name, order + kind) for name, kind, _ in properties])
            table, at = body[at : at + rows * row.itemsize], at + rows * row.itemsize
            if at > len(body):
                raise ValueError(CUT_SHORT)
            if element == "vertex":
                vertices = np.column_stack([np.frombuffer(table, row)[axis] for axis in "xyz"])
            continue
        try:
            for _ in range(rows):
                for name, kind, length in properties:
                    count = 1
                    if length:
                        count = int(struct.unpack_from(order + length, body, at)[0])
                        at += struct.calcsize(length)
                    layout = f"{order}{count}{kind}"
                    if element == "face" and name in ("vertex_indices", "vertex_index"):
                        corners.extend(struct.unpack_from(layout, body, at))
                        sizes.append(count)
                    at += struct.calcsize(layout)
        except struct.error:
            raise ValueError(CUT_SHORT) from None
    if body[at:].strip():
        raise ValueError("it holds more than its header says")
    return vertices, triangulate(vertices, corners, sizes)
