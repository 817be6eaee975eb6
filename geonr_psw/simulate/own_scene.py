"""A user's map as a Sionna scene, and its open ground. Call `common.raytracer.load_sionna` first."""

from dataclasses import dataclass
from pathlib import Path

import mitsuba as mi
import numpy as np
from scipy.ndimage import grey_opening
from sionna import rt
from sionna.rt.radio_materials.itu import ITU_MATERIALS_PROPERTIES

from common.errors import InputError, reading
from common.files.mesh_files import read_mesh_file
from geonr_psw.readers.stations import Deployment
from geonr_psw.simulate.tracer import scene_object

MAX_MEGABYTES, NARROWEST_M, WIDEST_M = 500, 5.0, 10_000.0
PIXELS = 1000  # along the longer side of the area
WIDEST_ROOF_M, LOWEST_ROOF_M = 60.0, 2.0
LEAST_COVER = 0.75  # of a map seen from above, or else it has no ground
CLEARANCE_M = 0.5


@dataclass(frozen=True)
class City:
    scene: rt.Scene
    origin: np.ndarray
    """In the map's frame. Sionna works in single precision, which would round UTM coordinates to half a metre."""

    @property
    def bounds(self) -> np.ndarray:
        """(2, 3), in the map's frame."""
        box = self.scene.mi_scene.bbox()
        return np.array([box.min, box.max], float) + self.origin

    def surface(self, xy: np.ndarray, highest: bool = True) -> np.ndarray:
        """(..., 2) → (...): the height of the highest or the lowest surface, or NaN."""
        start, way = (self.bounds[1, 2] + 1, -1) if highest else (self.bounds[0, 2] - 1, 1)
        points = np.column_stack([xy.reshape(-1, 2), np.full(xy[..., 0].size, start)]) - self.origin
        ray = mi.Ray3f(mi.Point3f(points.T.astype("f4")), mi.Vector3f(0, 0, way))
        distance = np.array(self.scene.mi_scene.ray_intersect_preliminary(ray).t, float)
        return np.where(np.isfinite(distance), start + way * distance, np.nan).reshape(xy.shape[:-1])


def scene_path(name: Path) -> Path:
    """A file, or the name of a scene that ships with Sionna."""
    shipped = getattr(rt.scene, str(name), None)
    return Path(shipped) if not name.exists() and isinstance(shipped, str) else name


def load_city(path: Path, deployment: Deployment, deployment_path: Path) -> City:
    if deployment.material not in ITU_MATERIALS_PROPERTIES:
        raise InputError(f"{deployment_path}: material must be one of {', '.join(ITU_MATERIALS_PROPERTIES)}")
    if path.is_file() and path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(f"{path}: larger than the limit of {MAX_MEGABYTES} MB")
    if path.suffix.lower() == ".xml":
        mi.set_log_level(mi.LogLevel.Error)
        with reading(path, "a Sionna scene"):
            city = City(rt.load_scene(str(path)), np.zeros(3))
    else:
        triangles = read_mesh_file(path)
        if triangles.ndim < 3:
            raise InputError(f"{path}: ray tracing needs a mesh, and this file has only points")
        city = City(rt.load_scene(), triangles.min((0, 1)).round())
        # Edges diffract only between faces that share their corners.
        vertices, corners = np.unique((triangles - city.origin).reshape(-1, 3), axis=0, return_inverse=True)
        city.scene.edit(add=scene_object("map", deployment.material, vertices, corners.reshape(-1, 3)))
    width = np.ptp(city.bounds[:, :2], axis=0).max() if city.scene.objects else 0
    if not NARROWEST_M < width < WIDEST_M:
        raise InputError(
            f"{path}: is {width:.3g} wide; a map must be in metres, and at most {WIDEST_M:,.0f} wide"
        )
    if np.isfinite(city.surface(pixels(city.bounds[:, :2])[0], highest=False)).mean() < LEAST_COVER:
        add_ground(city, deployment.material)
    try:
        city.scene.frequency = deployment.carrier_hz
    except ValueError as error:
        raise InputError(f"{path}: at the carrier of {deployment_path}: {error}") from error
    return city


def add_ground(city: City, material: str) -> None:
    """Level with the lowest point, and reaching a tenth beyond the buildings."""
    low, high = city.bounds - city.origin
    margin = (high - low)[:2].max() / 10
    (west, south), (east, north) = low[:2] - margin, high[:2] + margin
    corners = np.array(
        [[x, y, low[2]] for x, y in ((west, south), (east, south), (east, north), (west, north))]
    )
    city.scene.edit(add=scene_object("added-ground", material, corners, np.array([[0, 1, 2], [0, 2, 3]])))


def pixels(corners: np.ndarray) -> tuple[np.ndarray, float]:
    """The centres (X, Y, 2) and the side of squares that fill a rectangle (2, 2)."""
    side = np.ptp(corners, axis=0).max() / PIXELS
    axes = (np.arange(low + side / 2, high + side / 2, side) for low, high in corners.T)
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1), side


def open_places(city: City, deployment: Deployment, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count or fewer, 3): evenly over the area's ground that is under the sky and clear of walls."""
    area = np.reshape(deployment.area or city.bounds[:, :2], (-1, 2, 2))
    corners = np.clip(
        [area[:, 0].min(0) - WIDEST_ROOF_M, area[:, 1].max(0) + WIDEST_ROOF_M], *city.bounds[:, :2]
    )
    if not np.ptp(corners, axis=0).all():
        return np.zeros((0, 3))
    centres, side = pixels(corners)
    top = city.surface(centres)
    # A roof has ground beneath it or, in a map without any there, stands above the land around.
    land = grey_opening(np.nan_to_num(top, nan=np.inf), max(1, round(WIDEST_ROOF_M / side)))
    is_open = top - np.minimum(land, city.surface(centres, highest=False)) < LOWEST_ROOF_M
    is_open &= np.any([((low <= centres) & (centres <= high)).all(-1) for low, high in area], 0)
    if not is_open.any():
        return np.zeros((0, 3))

    xy = rng.choice(centres[is_open], 3 * count) + rng.uniform(-side / 2, side / 2, (3 * count, 2))
    around = city.surface(xy[:, None] + CLEARANCE_M * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]]))
    pixel = ((xy - corners[0]) / side).astype(int).clip(0, np.subtract(top.shape, 1))
    clear = (np.abs(around - top[*pixel.T, None]) < LOWEST_ROOF_M / 2).all(1)
    return np.column_stack([xy, around[:, 0] + rng.choice(deployment.heights, len(xy))])[clear][:count].round(
        3
    )
