"""Traces any scene with Sionna RT. Call `common.raytracer.load_sionna` before importing this module."""

from collections.abc import Sequence

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import ArrayLike
from sionna import rt
from sionna.rt.path_solvers.field_calculator import FieldCalculator
from sionna.rt.path_solvers.image_method import ImageMethod
from sionna.rt.path_solvers.paths_buffer import PathsBuffer
from sionna.rt.path_solvers.sb_deterministic import SBDeterministicCandidateGenerator

from common.raytracer import mitsuba_mesh
from geonr_psw.simulate.episodes import strongest

CANDIDATES_A_RECEIVER, RECEIVERS_PROVIDED_FOR = 30_000, 10
THICKNESS_M = 0.3
Ends = dict[str, mi.Point3f]  # the station and the receivers, as Sionna's stages take them


def scene_object(name: str, material: str, vertices: np.ndarray, faces: np.ndarray) -> rt.SceneObject:
    radio_material = rt.ITURadioMaterial(f"{name}-material", material, thickness=THICKNESS_M)
    return rt.SceneObject(
        mi_mesh=mitsuba_mesh(name, vertices, faces), name=f"{name}-mesh", radio_material=radio_material
    )


class Tracer:
    """Antennas are isotropic and vertically polarised, and a station sends 0 dBm."""

    def __init__(self, scene: rt.Scene, max_depth: int, launched_rays: int) -> None:
        self.scene, self.max_depth, self.launched_rays = scene, max_depth, launched_rays
        scene.tx_array = scene.rx_array = rt.PlanarArray(
            num_rows=1, num_cols=1, pattern="iso", polarization="V"
        )

    def trace(self, station: ArrayLike, receivers: np.ndarray, carriers_hz: Sequence[float]) -> np.ndarray:
        """The strongest rays (carriers, receivers, RAYS_KEPT, 8), padded with NaN.

        The fields are dBm, seconds, four angles in degrees, line of sight and phase. The three stages of Sionna's
        `PathSolver` are called one by one, so that the costly search serves all carriers.
        """
        ends = ends_of(station, receivers)
        paths = self.confirm(self.search(ends, self.max_depth), ends)
        traced = []
        for carrier_hz in carriers_hz:
            receiver, fields = self.fields(paths, ends, carrier_hz)
            traced.append([strongest(fields[receiver == n]) for n in range(len(receivers))])
        return np.array(traced)

    def search(self, ends: Ends, max_depth: int) -> PathsBuffer:
        """Candidates: the surfaces and edges that launched rays meet, and from which a receiver is in sight."""
        receivers = max(dr.width(ends["tgt_positions"]), RECEIVERS_PROVIDED_FOR)
        paths = SBDeterministicCandidateGenerator()(
            mi_scene=self.scene.mi_scene,
            samples_per_src=self.launched_rays,
            max_num_paths_per_src=(CANDIDATES_A_RECEIVER if max_depth else 1) * receivers,
            max_depth=max_depth,
            los=True,
            specular_reflection=True,
            diffuse_reflection=False,
            refraction=False,
            diffraction=True,
            edge_diffraction=False,
            seed=42,
            **ends,
        )
        paths.schedule()
        dr.eval()
        paths.shrink()
        return paths

    def confirm(self, paths: PathsBuffer, ends: Ends) -> PathsBuffer:
        """The candidates' exact paths, without those that are blocked."""
        paths = ImageMethod()(
            scene=self.scene.mi_scene, paths=paths, diffraction=True, diffraction_lit_region=True, **ends
        )
        paths.discard_invalid()
        return paths

    def fields(self, paths: PathsBuffer, ends: Ends, carrier_hz: float) -> tuple[np.ndarray, np.ndarray]:
        """Each path's receiver (P,) and fields (P, 8)."""
        if paths.buffer_size == 0:
            return np.zeros(0, int), np.zeros((0, 8))
        source_rotation, target_rotations = (dr.zeros(mi.Point3f, dr.width(x)) for x in ends.values())
        dr.make_opaque(source_rotation, target_rotations)
        patterns = self.scene.tx_array.antenna_pattern.patterns
        self.scene.frequency = carrier_hz
        FieldCalculator()(
            wavelength=self.scene.wavelength,
            paths=paths,
            samples_per_src=self.launched_rays,
            diffraction=True,
            src_orientations=source_rotation,
            tgt_orientations=target_rotations,
            src_antenna_patterns=patterns,
            tgt_antenna_patterns=patterns,
            **ends,
        )
        return np.array(paths.target_indices), _fields(paths, carrier_hz)


def ends_of(station: ArrayLike, receivers: np.ndarray) -> Ends:
    source, targets = (mi.Point3f(np.reshape(x, (-1, 3)).T.astype("f4")) for x in (station, receivers))
    dr.make_opaque(source, targets)
    return {"src_positions": source, "tgt_positions": targets}


def _fields(paths: PathsBuffer, carrier_hz: float) -> np.ndarray:
    amplitude = paths.a[0][0]
    dr.eval(amplitude, paths.tau)
    gain = np.nan_to_num(np.array(amplitude.real, float) + 1j * np.array(amplitude.imag, float))
    delay = np.array(paths.tau, float)
    angles = [
        np.degrees(angle) for k in (paths.k_tx, paths.k_rx) for angle in rt.utils.theta_phi_from_unit_vec(k)
    ]
    direct = (np.array(paths.interaction_types) == 0).all(1)
    phase = np.angle(gain * np.exp(-2j * np.pi * carrier_hz * delay), deg=True)
    return np.column_stack([20 * np.log10(np.maximum(np.abs(gain), 1e-30)), delay, *angles, direct, phase])
