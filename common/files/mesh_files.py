"""One mesh or point-cloud file, as triangles (F, 3, 3) or points (P, 3) with z up."""

import io
import json
import logging
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh

from common.errors import InputError, reading
from common.files.polygons import read_obj, read_off, read_ply
from common.files.text import read_text

GLTF = (".glb", ".gltf")
SINGLE_PRECISION = (*GLTF, ".stl")
Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
COARSEST_STEP_M = 0.01
# A step that is this small beside the room does no harm, whatever the file's unit.
HARMLESS_SHARE_OF_ROOM = 1e-4

logging.getLogger("trimesh").addHandler(
    logging.NullHandler()
)  # or its warnings precede our one-line refusals


def gltf_header(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".gltf":
        return json.loads(read_text(path))
    with path.open("rb") as file:
        magic, _, size, header_size, _ = np.frombuffer(file.read(20).ljust(20), "<u4")
        if magic.tobytes() != b"glTF" or size > path.stat().st_size:
            raise ValueError("the file is cut short, or is not binary glTF")
        return json.loads(file.read(header_size))


def companions(path: Path) -> list[Path]:
    """The other files in which this one keeps geometry."""
    buffers = gltf_header(path).get("buffers", []) if path.suffix.lower() in GLTF else []
    names = [buffer["uri"] for buffer in buffers if not buffer.get("uri", "data:").startswith("data:")]
    return [path.parent / unquote(name) for name in names]


def check_precision(vertices: np.ndarray, path: Path) -> None:
    """Refuse coordinates so far from the origin that single precision has rounded their centimetres away.

    Such rounding also shows in a file of text or doubles: every value is one that single precision can hold.
    """
    steps = np.spacing(np.abs(np.median(vertices, axis=0)).astype(np.float32))
    room = np.ptp(np.percentile(vertices, [25, 75], axis=0), axis=0).max()
    far = vertices[:, steps > max(COARSEST_STEP_M, HARMLESS_SHARE_OF_ROOM * room)]
    single = vertices.dtype == np.float32 or path.suffix.lower() in SINGLE_PRECISION
    drawn_in_half_metres = not single and (far % 0.5 == 0).all()
    if far.size and (far == far.astype(np.float32)).all() and not drawn_in_half_metres:
        raise InputError(
            f"{path}: single precision has rounded its coordinates to steps of {100 * steps.max():.3g} cm, "
            "because they lie so far from the origin; export the original about a nearby origin, or in double precision"
        )


def read_parts(path: Path) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The vertices, faces and 4×4 placement of each part."""
    suffix = path.suffix.lower()
    if reader := {".obj": read_obj, ".off": read_off, ".ply": read_ply}.get(suffix):
        return [(*reader(path), np.eye(4))]
    if suffix[1:] not in trimesh.available_formats():
        raise InputError(f"{path}: not a known kind of mesh file; save it as PLY, OBJ, STL or GLB")
    source = io.BytesIO(read_text(path).encode()) if suffix == ".xyz" else path
    scene = trimesh.load_scene(source, file_type=suffix[1:], process=False, skip_materials=True)
    parts = []
    for node in scene.graph.nodes_geometry:
        placement, name = scene.graph[node]
        part = scene.geometry[name]
        if suffix in GLTF:
            placement = Y_UP_TO_Z_UP @ placement[:3]
            # trimesh leaves zeros in place of what it cannot decompress.
            if not part.vertices.any() and (needed := gltf_header(path).get("extensionsRequired")):
                raise InputError(
                    f"{path}: cannot decode its {', '.join(needed)}; export it uncompressed or, for Draco, "
                    "run pip install --upgrade trimesh DracoPy"
                )
        parts.append((np.array(part.vertices), np.array(getattr(part, "faces", ()), int), placement))
    return parts


def placed(points: np.ndarray, placement: np.ndarray) -> np.ndarray:
    return points @ placement[:3, :3].T + placement[:3, 3]


def read_mesh_file(path: Path) -> np.ndarray:
    triangles, points = [], []
    with reading(path, "a mesh or point cloud"):
        for vertices, faces, placement in read_parts(path):
            # A scanner writes NaN where its beam met nothing.
            finite = np.isfinite(vertices).all(1)
            if not finite[faces].all():
                raise InputError(f"{path}: some coordinates are not finite numbers")
            if finite.any():
                check_precision(vertices[finite], path)
                if len(faces):
                    triangles.append(placed(vertices[faces], placement))
                else:
                    points.append(placed(vertices[finite], placement))
        if not triangles and not points:
            raise InputError(
                f"{path}: holds no faces and no points; it is empty, cut short or of another format"
            )
        return np.concatenate(triangles or points)
