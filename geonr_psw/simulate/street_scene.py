"""The streets as a Sionna scene. Call `common.raytracer.load_sionna` before importing this module."""

import numpy as np
from sionna import rt

from geonr_psw.simulate import city
from geonr_psw.simulate.tracer import Tracer, scene_object

MAX_VEHICLES = 160


class StreetTracer(Tracer):
    def __init__(self, city_seed: int, max_depth: int, launched_rays: int) -> None:
        super().__init__(rt.load_scene(), max_depth, launched_rays)
        no_vehicles = city.Boxes(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))
        ground, *facades = city.parts(*city.buildings(city_seed))
        parts = [ground, ("vehicles", "metal", _with_spares(no_vehicles)), *facades]
        self.scene.edit(
            add=[
                scene_object(name, material, boxes.vertices(), boxes.faces())
                for name, material, boxes in parts
            ]
        )

    def place(self, vehicles: city.Boxes) -> None:
        """Move all vehicles in one update."""
        key = self.scene.get("vehicles-mesh").mi_mesh.id() + ".vertex_positions"
        self.scene.mi_scene_params[key] = _with_spares(vehicles).vertices().astype(np.float32).ravel()
        self.scene.mi_scene_params.update()
        self.scene.scene_geometry_updated()


def _with_spares(vehicles: city.Boxes) -> city.Boxes:
    """Pad to a constant count with boxes buried under the road, since a mesh cannot change its size."""
    spare = MAX_VEHICLES - len(vehicles.yaw)
    buried = np.column_stack([np.arange(spare) - MAX_VEHICLES / 2, np.zeros(spare), np.full(spare, -5.0)])
    return city.Boxes(
        np.vstack([vehicles.base, buried]),
        np.vstack([vehicles.size, np.full((spare, 3), 0.5)]),
        np.r_[vehicles.yaw, np.zeros(spare)],
    )
