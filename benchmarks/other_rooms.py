"""Rooms that the project's generator didn't make, with channels straight from Sionna's `cfr`.

They share no code with `glocfm.dataset`: the shapes are trimesh's, the materials Sionna's ITU ones, every
path is kept, transmitters are the sources, and rays also pass through walls and furniture.
"""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
import yaml
from tqdm import tqdm

from common.cli import one_line_errors, parse
from common.raytracer import load_sionna


@dataclass(frozen=True)
class Options:
    """Write three labelled rooms in the layout that --data reads. Needs Sionna RT."""

    out: Path = Path("outputs/other-rooms")
    samples: int = 96
    seed: int = 0
    example: bool = False
    """Write only the example room, directly in --out."""


@dataclass(frozen=True)
class Plan:
    size: tuple[float, float, float]
    boxes: list[
        tuple[float, float, float, float, float, float, str]
    ]  # x, y, length, width, height, yaw°, material
    columns: list[tuple[float, float]]
    receivers: list[tuple[float, float, float, float]]  # x, y, z, yaw°
    heading_deg: float
    origin: tuple[float, float, float]
    carrier_hz: float
    bandwidth_hz: float
    array: tuple[int, int]
    given_as: str


PLANS = {
    "scanned-office": Plan(
        (8.2, 5.6, 2.9),
        [(1.9, 2.8, 1.6, 0.8, 0.75, 10, "wood"), (5.9, 1.7, 1.6, 0.8, 0.75, -20, "chipboard"),
         (4.0, 5.3, 2.0, 0.5, 2.0, 0, "metal"), (5.6, 3.8, 0.4, 1.4, 1.7, 35, "wood")],
        [(3.8, 2.2)],
        [(0.3, 0.3, 2.3, 40), (7.9, 0.4, 2.1, 140), (7.8, 5.2, 2.4, -145), (0.4, 5.3, 1.9, -35)],
        27.0, (103.0, -48.0, 12.0), 3.5e9, 80e6, (4, 4), "scan",
    ),
    "point-cloud-lab": Plan(
        (6.4, 6.0, 3.1),
        [(3.2, 3.0, 2.2, 1.0, 0.9, 50, "marble"), (0.4, 3.4, 0.6, 1.8, 2.1, 0, "plywood"),
         (5.0, 5.6, 1.4, 0.6, 1.2, 0, "metal")],
        [(4.9, 1.9)],
        [(0.4, 0.4, 2.4, 45), (6.0, 0.5, 2.0, 135), (2.9, 5.7, 2.3, -90)],
        -63.0, (-5.0, 2.0, -1.4), 5.2e9, 160e6, (3, 3), "points",
    ),
    "long-hall": Plan(
        (19.0, 3.2, 3.4),
        [(5.0, 0.3, 2.4, 0.5, 1.9, 0, "metal"), (13.0, 2.85, 1.8, 0.6, 0.9, 0, "wood")],
        [(9.5, 1.0)],
        [(0.3, 1.2, 2.4, 0), (6.5, 2.9, 2.3, -70), (12.0, 0.3, 2.2, 100), (18.7, 2.0, 2.4, 180)],
        0.0, (0.0, 0.0, 0.0), 2.4e9, 40e6, (4, 4), "mesh",
    ),
}  # fmt: skip
# The example that ships with the package: the office, as a clean mesh at the origin.
EXAMPLE = replace(PLANS["scanned-office"], heading_deg=0.0, origin=(0.0, 0.0, 0.0), given_as="mesh")
SUBCARRIERS = 64
TRANSMITTERS_AT_ONCE = 4


def shapes(plan: Plan) -> list[tuple[trimesh.Trimesh, str]]:
    parts = [(trimesh.creation.box(bounds=[(0, 0, 0), plan.size]), "brick")]
    for x, y, length, width, height, yaw_deg, material in plan.boxes:
        place = trimesh.transformations.compose_matrix(
            angles=(0, 0, np.radians(yaw_deg)), translate=(x, y, height / 2)
        )
        parts.append((trimesh.creation.box((length, width, height), place), material))
    for x, y in plan.columns:
        parts.append(
            (
                trimesh.creation.cylinder(0.2, segment=[(x, y, 0), (x, y, plan.size[2])], sections=12),
                "concrete",
            )
        )
    return parts


def as_surveyed(mesh: trimesh.Trimesh, given_as: str, rng: np.random.Generator) -> Any:
    if given_as == "points":
        points = trimesh.sample.sample_surface(mesh, 60_000, seed=0)[0]
        return trimesh.PointCloud(points + rng.normal(0, 0.005, points.shape))
    if given_as == "scan":
        mesh = mesh.subdivide_to_size(0.15, max_iter=12)
        faces = np.where(rng.uniform(size=(len(mesh.faces), 1)) < 0.5, mesh.faces, mesh.faces[:, ::-1])
        return trimesh.Trimesh(
            mesh.vertices + rng.normal(0, 0.005, mesh.vertices.shape), faces, process=False
        )
    return mesh


def write_room(plan: Plan, folder: Path, samples: int, rng: np.random.Generator) -> None:
    rt, parts = load_sionna(), shapes(plan)
    points = rng.uniform((0.1, 0.1, 0.3), (plan.size[0] - 0.1, plan.size[1] - 0.1, 2.2), (4 * samples, 3))
    for solid, _ in parts[1:]:  # all convex
        beyond = np.einsum("pfd,fd->pf", points[:, None] - solid.triangles_center, solid.face_normals)
        points = points[beyond.max(1) > 0.1]
    place = trimesh.transformations.compose_matrix(
        angles=(0, 0, np.radians(plan.heading_deg)), translate=plan.origin
    )
    points = trimesh.transform_points(points[:samples], place)
    poses = [
        {
            "position": trimesh.transform_points([pose[:3]], place)[0].round(4).tolist(),
            "yaw_pitch_roll_deg": [pose[3] + plan.heading_deg, 12.0, 0.0],
        }
        for pose in plan.receivers
    ]

    scene = rt.load_scene()
    scene.frequency = plan.carrier_hz
    with tempfile.TemporaryDirectory() as scratch:
        for number, (shape, name) in enumerate(parts):
            shape.apply_transform(place).export(f"{scratch}/{number}.ply")
            material = rt.ITURadioMaterial(f"m{number}", name, thickness=0.15, scattering_coefficient=0.25)
            scene.edit(
                add=rt.SceneObject(
                    fname=f"{scratch}/{number}.ply", name=f"o{number}", radio_material=material
                )
            )
    rows, cols = plan.array
    scene.tx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    scene.rx_array = rt.PlanarArray(num_rows=rows, num_cols=cols, pattern="iso", polarization="V")
    for number, pose in enumerate(poses):
        scene.add(
            rt.Receiver(f"rx{number}", pose["position"], np.radians(pose["yaw_pitch_roll_deg"]).tolist())
        )
    frequencies, parts_of_csi = rt.subcarrier_frequencies(SUBCARRIERS, plan.bandwidth_hz / SUBCARRIERS), []
    for start in tqdm(range(0, len(points), TRANSMITTERS_AT_ONCE), folder.name):
        for name in list(scene.transmitters):
            scene.remove(name)
        for number, point in enumerate(points[start : start + TRANSMITTERS_AT_ONCE]):
            scene.add(rt.Transmitter(f"tx{number}", point.tolist()))
        paths = rt.PathSolver()(scene, max_depth=3, samples_per_src=10_000, diffuse_reflection=True)
        response = paths.cfr(frequencies, normalize_delays=False, out_type="numpy")
        parts_of_csi.append(response[:, :, :, 0, 0].transpose(2, 0, 1, 3))
    csi = np.concatenate(parts_of_csi)
    # 10 dB per antenna and subcarrier over 5 m of free space, and a carrier phase for each receiver.
    sigma = 299_792_458 / plan.carrier_hz / (4 * np.pi * 5) / 20**0.5
    csi = (csi + rng.normal(0, sigma, (*csi.shape, 2)) @ [1, 1j]) * np.exp(
        2j * np.pi * rng.uniform(size=(*csi.shape[:2], 1, 1))
    )

    folder.mkdir(parents=True, exist_ok=True)
    as_surveyed(trimesh.util.concatenate([shape for shape, _ in parts]), plan.given_as, rng).export(
        folder / "scene.ply"
    )
    survey = {
        "carrier_hz": plan.carrier_hz,
        "bandwidth_hz": plan.bandwidth_hz,
        "array": {"rows": rows, "cols": cols},
    }
    (folder / "receivers.yaml").write_text(
        yaml.safe_dump(survey | {"receivers": poses}, default_flow_style=None, sort_keys=False)
    )
    np.save(folder / "csi.npy", csi.astype(np.complex64))
    np.savetxt(folder / "positions.csv", points, "%.4f", ",", header="x,y,z", comments="")


if __name__ == "__main__":
    options = parse(Options)
    with one_line_errors():
        for name, plan in ({"": EXAMPLE} if options.example else PLANS).items():
            if not (options.out / name / "positions.csv").exists():
                write_room(plan, options.out / name, options.samples, np.random.default_rng(options.seed))
