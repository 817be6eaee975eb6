"""Traces many places for the price of a few. Call `common.raytracer.load_sionna` before importing this module.

Finding which surfaces and edges lead to a place is costly, and neighbours share most of them. So only scouts are
searched from. Every place then tries the routes of the scouts nearest to it, which the image method makes exact or
rejects. No ray is approximated, but one that no scout nearby has seen is missed.
"""

from dataclasses import fields

import drjit as dr
import mitsuba as mi
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sionna.rt.constants import InteractionType
from sionna.rt.path_solvers.paths_buffer import PathsBuffer
from sionna.rt.utils import WedgeGeometry

from geonr_psw.simulate.episodes import strongest
from geonr_psw.simulate.tracer import Tracer, ends_of

BATCH = 25  # scouts in a search
NEAREST_SCOUTS = 16
SAME_DELAY_S, SAME_ANGLE_DEG = 1e-11, 0.05
# What Sionna keeps of a path's interactions, each (paths, depth). It has no public way to copy a path.
TENSORS = (
    "_interaction_types",
    "_shapes",
    "_primitives",
    "_vertices_x",
    "_vertices_y",
    "_vertices_z",
    "_probs",
)
WEDGE = [field.name for field in fields(WedgeGeometry) if field.name != "shape"]  # which is a pointer

Routes = dict[str, np.ndarray]  # by the name in Sionna's buffer or in its wedges, with a row for each path


def routes_of(paths: PathsBuffer) -> Routes:
    routes = {name: np.array(getattr(paths, name)) for name in TENSORS}
    return (
        routes
        | {name: np.array(getattr(paths.diffracting_wedges, name)).T for name in WEDGE}
        | {"shape": np.array(dr.reinterpret_array(mi.UInt, paths.diffracting_wedges.shape))}
    )


def as_candidates(routes: Routes, rows: np.ndarray, places: np.ndarray) -> PathsBuffer:
    """Candidate n takes the route `rows[n]` to the place `places[n]`."""
    paths = PathsBuffer(len(rows), routes["_shapes"].shape[1], diffraction=True)
    wedges = paths.diffracting_wedges
    for name in TENSORS:
        setattr(paths, name, type(getattr(paths, name))(routes[name][rows]))
    for name in WEDGE:
        setattr(wedges, name, type(getattr(wedges, name))(routes[name][rows].T.copy()))
    wedges.shape = dr.reinterpret_array(mi.MeshPtr, mi.UInt(routes["shape"][rows]))
    paths._tgt_indices = mi.UInt(places.astype("u4"))
    return paths


def scout(tracer: Tracer, station: np.ndarray, scouts: np.ndarray) -> tuple[Routes, pd.DataFrame]:
    """The routes that bounce, and a table of each `scout` and the `route` that reaches it."""
    found, owners = [], []
    for first in range(0, len(scouts), BATCH):
        ends = ends_of(station, scouts[first : first + BATCH])
        paths = tracer.confirm(tracer.search(ends, tracer.max_depth), ends)
        if paths.buffer_size:
            found.append(routes_of(paths))
            owners.append(first + np.array(paths.target_indices))
    if not found:
        return {}, pd.DataFrame(columns=["scout", "route"])
    routes = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
    same = np.hstack([routes[name] for name in (*TENSORS[:3], "o", "e_hat")])
    _, first_seen, kind = np.unique(same, axis=0, return_index=True, return_inverse=True)
    table = pd.DataFrame({"scout": np.concatenate(owners), "route": first_seen[kind]})
    return routes, table[routes["_interaction_types"][:, 0] != InteractionType.NONE]


def trace_places(
    tracer: Tracer, station: np.ndarray, places: np.ndarray, carrier_hz: float, spacing_m: float
) -> np.ndarray:
    """As `Tracer.trace` for one carrier, with a scout in every square of `spacing_m` that holds a place."""
    scouts = places[np.unique(places[:, :2] // spacing_m, axis=0, return_index=True)[1]]
    routes, seen = scout(tracer, station, scouts)
    nearest = KDTree(scouts).query(places, np.arange(min(NEAREST_SCOUTS, len(scouts))) + 1)[1]
    asked = pd.DataFrame({"place": np.arange(len(places)).repeat(nearest.shape[1]), "scout": nearest.ravel()})
    tries = asked.merge(seen)[["route", "place"]].drop_duplicates().to_numpy(int)

    ends = ends_of(station, places)
    buffers = [tracer.search(ends, max_depth=0)]  # the direct rays
    buffers += [tracer.confirm(as_candidates(routes, *tries.T), ends)] if len(tries) else []
    place, rays = map(np.concatenate, zip(*(tracer.fields(paths, ends, carrier_hz) for paths in buffers)))

    # Two triangles of one wall give the same ray.
    order = np.lexsort((rays[:, 1], place))
    place, rays = place[order], rays[order]
    change = np.abs(np.diff(np.column_stack([place, rays[:, 1:6]]), axis=0, prepend=-1))
    distinct = (change > [0, SAME_DELAY_S, *[SAME_ANGLE_DEG] * 4]).any(1)
    by_place = np.split(rays[distinct], np.searchsorted(place[distinct], np.arange(1, len(places))))
    return np.array([strongest(own) for own in by_place])
