"""Imperfect radios and maps."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from common.errors import InputError
from glocfm.dataset.mesh import DEFAULT_MATERIAL
from glocfm.dataset.scene import Scene

Fault = TypeVar("Fault")
FIELD = ("timing", "antennas", "poses", "scan", "furniture", "materials")
TIMING_S = 4e-9
PHASE_DEG, GAIN_DB = 5.0, 0.5
POSITION_M, ORIENTATION_DEG = 0.03, 1.0
SCAN_M = 0.02
MISSING_FURNITURE = 0.2
# A site put up in an afternoon: antennas of any phase, a taped survey, and no shared clock.
INSTALLED = ("cables", "tape", "clocks")
CABLE_GAIN_DB = 1.0
TAPE_M, TAPE_DEG = 0.05, (2.0, 2.0, 5.0)  # about x, y and z
NEPERS_PER_DB = np.log(10) / 20
# Faults of `hardware.py`. No shipped weights have been trained or chosen with the held-out ones.
HARDWARE = ("filter", "pattern", "coupling", "polarisation", "dead")
HELD_OUT = ("placement", "switching", "imbalance", "interference")
SETS = {
    "none": (),
    "field": FIELD,
    "hardware": HARDWARE,
    "installed": INSTALLED,
    "installed-synchronised": INSTALLED[:2],
}


def named(name: str) -> tuple[str, ...]:
    """One of SETS, or one of their parts."""
    if name not in (known := (*SETS, *FIELD, *INSTALLED, *HARDWARE, *HELD_OUT)):
        raise InputError(f"unknown impairment {name}; choose one of {', '.join(known)}")
    return SETS.get(name, (name,))


def own_stream(rng: np.random.Generator) -> np.random.Generator:
    """Independent of how much `rng` has given, so that every method meets the same installation."""
    return rng.spawn(1)[0]


def timing_errors(active: tuple[str, ...], links: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """(samples, receivers) seconds."""
    return rng.normal(0, TIMING_S, links) * ("timing" in active)


def antenna_errors(active: tuple[str, ...], shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """(receivers, antennas) complex factors, which stay the same for all of a room's samples."""
    exponent = rng.normal(0, GAIN_DB * NEPERS_PER_DB, shape) + 1j * np.radians(
        rng.normal(0, PHASE_DEG, shape)
    )
    exponent = exponent * ("antennas" in active)
    if "cables" in active:
        rng = own_stream(rng)
        exponent += rng.normal(0, CABLE_GAIN_DB * NEPERS_PER_DB, shape) + 2j * np.pi * rng.random(shape)
    return np.exp(exponent)


def misplace(
    scene: Scene, metres: float, degrees: float | tuple[float, ...], rng: np.random.Generator
) -> Scene:
    move = rng.normal(0, metres, scene.receivers.shape)
    return scene.with_poses_changed(move, np.radians(rng.normal(0, degrees, scene.receivers.shape)))


def misdescribe(scene: Scene, active: tuple[str, ...], rng: np.random.Generator) -> Scene:
    """The scene as a survey would report it. Every σ applies to each axis."""
    cloud, mesh = scene.cloud, scene.mesh
    if "poses" in active:
        scene = misplace(scene, POSITION_M, ORIENTATION_DEG, rng)
    if "tape" in active:
        scene = misplace(scene, TAPE_M, TAPE_DEG, own_stream(rng))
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
    return replace(scene, cloud=cloud, mesh=mesh)


def among(
    faults: dict[str, Fault], active: tuple[str, ...], rng: np.random.Generator
) -> list[tuple[Fault, np.random.Generator]]:
    """The active ones, each with its own stream."""
    return [(fault, own_stream(rng)) for name, fault in faults.items() if name in active]
