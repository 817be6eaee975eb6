"""A user's room: a mesh, a point cloud, a Sionna scene, a floor plan, or only its bounds."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from common.errors import InputError, blaming, reading
from common.files.mesh_files import GLTF, Y_UP_TO_Z_UP, companions, read_mesh_file
from glocfm.dataset.mesh import (
    CLOUD_POINTS,
    DEFAULT_MATERIAL,
    DENSE_POINTS,
    ROOM_SIZES_M,
    Mesh,
    farthest_first,
    plain_mesh,
    sample_cloud,
    thinned,
)
from glocfm.dataset.scene import Scene
from glocfm.readers import sionna_xml
from glocfm.readers.strays import without_strays
from glocfm.readers.survey import Survey

MAX_BYTES = 300e6
FEWEST_POINTS = 512
POINT_SPACING_M = 0.05
WALL_TOLERANCE_M = 0.25


def files_read(path: Path) -> list[Path]:
    """Each file as often as the room uses it."""
    with reading(path, "a room"):
        files = (
            sionna_xml.referred_files(path) if path.suffix.lower() == ".xml" else [path, *companions(path)]
        )
    for file in files:
        if not file.is_file():
            raise InputError(
                f"{path}: not a file" if file == path else f"{path}: needs {file}, but there is no such file"
            )
    return files


def scene_files(path: Path) -> list[Path]:
    """The file, and all that it includes or takes geometry from."""
    return list(dict.fromkeys(files_read(path)))


def read_surfaces(path: Path, carrier_hz: float, ceiling_height: float | None = None) -> Mesh | np.ndarray:
    """A mesh, or the points (P, 3) of a file that has no faces. Only a 2D plan uses `ceiling_height`."""
    if ceiling_height is not None and not ROOM_SIZES_M[0] <= ceiling_height <= ROOM_SIZES_M[1]:
        raise InputError(f"{path}: a ceiling height of {ceiling_height:g} is not that of a room in metres")
    if sum(file.stat().st_size for file in files_read(path)) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of 300 MB; decimate it")
    if path.suffix.lower() == ".xml":
        return sionna_xml.read_scene(path, carrier_hz)
    if path.suffix.lower() == ".dxf":
        from glocfm.readers.plans import read_dxf  # ezdxf is slow to import

        return plain_mesh(read_dxf(path, ceiling_height))
    surfaces = without_strays(read_mesh_file(path))
    return plain_mesh(surfaces) if surfaces.ndim == 3 else surfaces


def estimate_normals(points: np.ndarray, dense: np.ndarray, neighbours: int = 24) -> np.ndarray:
    """The direction in which each point's neighbours spread least."""
    near = dense[KDTree(dense).query(points, neighbours)[1]]
    near -= near.mean(1, keepdims=True)
    return np.linalg.eigh(near.transpose(0, 2, 1) @ near)[1][..., 0]


def cloud_of(surfaces: Mesh | np.ndarray, viewpoints: np.ndarray) -> np.ndarray:
    """A cloud like `sample_cloud`'s. Scans seldom have reliable normals, so all are turned to face a receiver."""
    rng = np.random.default_rng(0)
    if isinstance(surfaces, Mesh):
        if not surfaces.area_vectors.any():
            raise InputError("none of its faces has any area")
        dense = sample_cloud(surfaces, rng, DENSE_POINTS)
        cloud = dense[:CLOUD_POINTS]
        # The small faces of a scan tilt with its noise. Large ones, as drawn in CAD, are exact.
        areas = np.linalg.norm(surfaces.area_vectors, axis=1)
        if areas @ areas / areas.sum() < 0.05:
            cloud[:, 3:6] = estimate_normals(cloud[:, :3], dense[:, :3])
    else:
        dense = thinned(surfaces, POINT_SPACING_M, rng)
        if len(dense) < FEWEST_POINTS:
            raise InputError(f"fewer than {FEWEST_POINTS} points lie 5 cm apart; are they in metres?")
        points = rng.permutation(dense)[:CLOUD_POINTS]
        attributes = np.tile([*DEFAULT_MATERIAL, 0], (len(points), 1))
        cloud = np.hstack([points, estimate_normals(points, dense), attributes])
    towards = viewpoints[KDTree(viewpoints).query(cloud[:, :3])[1]] - cloud[:, :3]
    cloud[(towards * cloud[:, 3:6]).sum(1) < 0, 3:6] *= -1
    return farthest_first(cloud)


def outside(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    return (np.abs(points - points.clip(corners.min(0), corners.max(0))) > WALL_TOLERANCE_M).any(1)


def axis_hint(receivers: np.ndarray, corners: np.ndarray, source: Path | str) -> str:
    """Names the wrong up axis as the cause, if the other one would put every receiver in the room."""
    gltf = Path(source).suffix.lower() in GLTF
    if outside(receivers, corners @ (Y_UP_TO_Z_UP if gltf else Y_UP_TO_Z_UP.T)).any():
        return ""
    if gltf:
        return "; glTF is y-up, so its (x, y, z) was read as (x, -z, y): give the receivers so, or export it with y up"
    return "; the file seems to have y up: export it with z up"


def build_scene(surfaces: Mesh | np.ndarray, survey: Survey, subcarriers: int, source: Path | str) -> Scene:
    low, high = surfaces.bounds if isinstance(surfaces, Mesh) else (surfaces.min(0), surfaces.max(0))
    size = " × ".join(f"{length:.4g}" for length in high - low)
    if not ROOM_SIZES_M[0] <= (high - low).min() <= (high - low).max() <= ROOM_SIZES_M[1]:
        raise InputError(f"{source}: the room measures {size}; it must be in metres, with walls")
    corners = np.stack([low, high])
    if (astray := outside(survey.positions, corners)).any():
        raise InputError(
            f"{source}: receiver {astray.argmax() + 1} at {survey.positions[astray.argmax()].tolist()} is outside "
            f"the room, which spans {low.round(2).tolist()} to {high.round(2).tolist()} (metres, z up)"
            + axis_hint(survey.positions, corners, source)
        )
    with blaming(source):
        cloud = cloud_of(surfaces, survey.positions)
    mesh = surfaces if isinstance(surfaces, Mesh) else None
    return Scene(survey.radio(subcarriers), survey.positions, survey.rotations, cloud, mesh).with_arrays(
        survey.arrays
    )
