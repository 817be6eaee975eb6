"""The streets as an engineer's map would have them: `python -m geonr_psw.simulate.rough_copy --out DIR`.

Every building is a little off, the materials are shuffled, and there is no traffic and no lane.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
import yaml

from common.cli import one_line_errors, parse
from common.files.writing import atomic, write_text
from geonr_psw.simulate import city, traffic

PLACE_ERROR_M, HEIGHT_ERROR_M, HEADING_ERROR_DEG = 0.3, 2.0, 0.5
BOULEVARD_ROAD_M, SIDE_ROAD_M = 11.5, 3.5  # from the middle to the kerb
SHAPE = """  <bsdf type="itu-radio-material" id="{name}-material">
    <string name="type" value="{material}"/><float name="thickness" value="0.3"/>
  </bsdf>
  <shape type="ply" id="{name}-mesh">
    <string name="filename" value="{name}.ply"/><boolean name="face_normals" value="true"/>
    <ref id="{name}-material" name="bsdf"/>
  </shape>
"""


@dataclass(frozen=True)
class Options:
    """Write city.xml, its meshes and stations.yaml, for geonr_psw.generate."""

    out: Path
    carrier_hz: float = 2.8e9


def rough_buildings() -> tuple[city.Boxes, np.ndarray]:
    rng, (true, materials) = np.random.default_rng(0), city.buildings(0)
    base = true.base + rng.normal(0, [PLACE_ERROR_M, PLACE_ERROR_M, 0], true.base.shape)
    size = true.size + rng.normal(0, [PLACE_ERROR_M, PLACE_ERROR_M, HEIGHT_ERROR_M], true.size.shape)
    yaw = true.yaw + rng.normal(0, np.radians(HEADING_ERROR_DEG), len(true.yaw))
    return city.Boxes(base, size, yaw), rng.permutation(materials)


def main(options: Options) -> None:
    parts = city.parts(*rough_buildings())
    for name, _, boxes in parts:
        with atomic(options.out / f"{name}.ply") as temporary:
            trimesh.Trimesh(boxes.vertices(), boxes.faces(), process=False).export(temporary)
    shapes = "".join(SHAPE.format(name=name, material=material) for name, material, _ in parts)
    write_text(options.out / "city.xml", f'<scene version="2.1.0">\n{shapes}</scene>\n')

    east, north = city.HALF_EXTENT_M
    side_roads = [[x - SIDE_ROAD_M, -north, x + SIDE_ROAD_M, north] for x in city.SIDE_STREETS_X_M]
    deployment = {
        "carrier_hz": options.carrier_hz,
        "stations": [{"position": list(city.TRANSMITTER_M)}],
        "area": [[-east, -BOULEVARD_ROAD_M, east, BOULEVARD_ROAD_M], *side_roads],
        "heights": [
            round(size[2] + traffic.ANTENNA_ABOVE_ROOF_M, 2) for size in traffic.VEHICLE_SIZES_M.values()
        ],
    }
    write_text(
        options.out / "stations.yaml", yaml.safe_dump(deployment, default_flow_style=None, sort_keys=False)
    )


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))
