"""Imperfect radios and maps."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from common.errors import InputError
from glocfm.dataset.mesh import DEFAULT_MATERIAL
from glocfm.dataset.scene import Scene

FIELD = ("timing", "antennas", "poses", "scan", "furniture", "materials")
TIMING_S = 4e-9
PHASE_DEG, GAIN_DB = 5.0, 0.5
POSITION_M, ORIENTATION_DEG = 0.03, 1.0
SCAN_M = 0.02
MISSING_FURNITURE = 0.2


def named(name: str) -> tuple[str, ...]:
    """`none`, `field`, or one of its parts."""
    if name not in ("none", "field", *FIELD):
        raise InputError(f"unknown impairment {name}; choose field or one of {', '.join(FIELD)}")
    return {"none": (), "field": FIELD}.get(name, (name,))


def timing_errors(active: tuple[str, ...], links: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """(samples, receivers) seconds."""
    return rng.normal(0, TIMING_S, links) * ("timing" in active)


def antenna_errors(active: tuple[str, ...], shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """(receivers, antennas) complex factors, which stay the same for all of a room's samples."""
    exponent = rng.normal(0, GAIN_DB * np.log(10) / 20, shape) + 1j * np.radians(
        rng.normal(0, PHASE_DEG, shape)
    )
    return np.exp(exponent * ("antennas" in active))


def misdescribe(scene: Scene, active: tuple[str, ...], rng: np.random.Generator) -> Scene:
    """The scene as a survey would report it. Every σ applies to each axis."""
    receivers, rotations, cloud, mesh = scene.receivers, scene.rotations, scene.cloud, scene.mesh
    if "poses" in active:
        receivers = receivers + rng.normal(0, POSITION_M, receivers.shape)
        twist = Rotation.from_rotvec(rng.normal(0, ORIENTATION_DEG, receivers.shape), degrees=True)
        rotations = twist.as_matrix() @ rotations
    if "furniture" in active:
        pieces = int(cloud[:, 10].max())
        missing = 1 + rng.permutation(pieces)[: round(MISSING_FURNITURE * pieces)]
        cloud, mesh = cloud[~np.isin(cloud[:, 10], missing)], mesh and mesh[~np.isin(mesh.pieces, missing)]
    if "scan" in active:
        cloud = np.hstack([cloud[:, :3] + rng.normal(0, SCAN_M, (len(cloud), 3)), cloud[:, 3:]])
        mesh = mesh and replace(mesh, triangles=mesh.triangles + rng.normal(0, SCAN_M, mesh.triangles.shape))
    if "materials" in active:
        cloud = cloud.copy()
        cloud[:, 6:10] = DEFAULT_MATERIAL
        mesh = mesh and replace(mesh, materials=np.broadcast_to(DEFAULT_MATERIAL, mesh.materials.shape))
    return replace(scene, receivers=receivers, rotations=rotations, cloud=cloud, mesh=mesh)
