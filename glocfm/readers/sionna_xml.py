"""Reading and writing a Sionna scene, without Sionna."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import trimesh

from common.errors import InputError, blaming, reading
from common.files.mesh_files import placed, read_mesh_file
from common.files.writing import atomic, write_text
from glocfm.dataset.boxes import box_mesh, rectangle
from glocfm.dataset.materials import ITU_MATERIALS, SIONNA_ATTRIBUTES, itu_constants
from glocfm.dataset.mesh import DEFAULT_MATERIAL, Mesh, plain_mesh
from glocfm.readers.mitsuba_xml import Document, attribute, placement

BUILT_IN_SHAPES = {
    "cube": box_mesh((-1, -1, -1, 1, 1, 1)).triangles[:, ::-1],
    "rectangle": rectangle(*np.array([[-1.0, -1, 0], [2, 0, 0], [0, 2, 0]])),
}
# What Sionna gives a radio material that states nothing. It reflects nothing, like an absorber.
VACUUM = (1.0, 0.0, 0.0, 0.0)
ITU_PREFIX = re.compile(r"(mat-)?itu[_-]")


def shapes_in(element: Element) -> Iterator[Element]:
    for child in element:
        if child.tag == "shape" and child.get("type") != "merge":
            yield child
        else:
            yield from shapes_in(child)


def mesh_file(shape: Element) -> Path | None:
    file = shape.find("string[@name='filename']")
    return None if file is None else Path(file.attrib["value"])


def triangles_of(shape: Element) -> np.ndarray:
    kind = shape.get("type", "")
    if file := mesh_file(shape):
        triangles = read_mesh_file(file)
        if triangles.ndim != 3:
            raise InputError(f"{file} has no faces")
    elif kind in BUILT_IN_SHAPES:
        triangles = BUILT_IN_SHAPES[kind]
    else:
        raise InputError(
            f"a shape of type '{kind}' is not a mesh file, cube or rectangle, as Sionna requires"
        )
    return placed(triangles, placement(shape))


def material_of(bsdf: Element, in_main_file: bool, carrier_hz: float) -> tuple[float, ...]:
    """The constants that Sionna gives a bsdf. Where it would refuse one, the material it names or the default."""
    kind, name = bsdf.get("type"), bsdf.get("id", "")
    stated = {child.get("name"): child.get("value", "") for child in bsdf}
    if in_main_file and ITU_PREFIX.match(name):  # Sionna rebuilds such a bsdf from its type alone
        kind, stated = "itu-radio-material", {"type": stated.get("type", name)}
    constants = tuple(float(stated.get(key, default)) for key, default in zip(SIONNA_ATTRIBUTES, VACUUM))
    permittivity, conductivity, *shares = constants
    if not (1 <= permittivity < np.inf and 0 <= conductivity < np.inf and all(0 <= s <= 1 for s in shares)):
        raise InputError(
            f"the material '{name}' needs a permittivity of at least 1, a conductivity of at least 0, "
            "and coefficients from 0 to 1"
        )
    if kind in ("radio-material", "absorber-radio-material"):
        return constants
    # Whole words, so that Blender's itu_wood.001 is wood, and plywood is not.
    words = " ".join(re.findall("[a-z]+", stated.get("type", name).lower()))
    named = [material for material in ITU_MATERIALS if f" {material} " in f" {words} "]
    return (*itu_constants(max(named, key=len), carrier_hz), *shares) if named else DEFAULT_MATERIAL


def read_scene(path: Path, carrier_hz: float) -> Mesh:
    root = Document(path).root
    with reading(path, "a Sionna scene"), blaming(path):
        included = {bsdf for include in root.iter("include") for bsdf in include.iter("bsdf")}
        bsdfs = {bsdf.get("id"): bsdf for bsdf in root.iter("bsdf")}
        for alias in root.iter("alias"):
            bsdfs[attribute(alias, "as")] = bsdfs.get(attribute(alias, "id"), alias)
        meshes = []
        for shape in shapes_in(root):
            # A reference to nothing stands for the material that its id names.
            referred = [bsdfs.get(attribute(ref, "id"), ref) for ref in shape.findall("ref")]
            bsdf = [*shape.findall("bsdf"), *referred, Element("bsdf")][0]
            meshes.append(
                plain_mesh(triangles_of(shape), material_of(bsdf, bsdf not in included, carrier_hz))
            )
        if not meshes:
            raise InputError("holds no shapes")
    return Mesh(*(np.concatenate(arrays) for arrays in zip(*(vars(mesh).values() for mesh in meshes))))


def referred_files(path: Path) -> list[Path]:
    """The scene, its includes and its meshes, each as often as it is used."""
    document = Document(path)
    return [*document.files, *filter(None, map(mesh_file, shapes_in(document.root)))]


def write_scene(mesh: Mesh, folder: Path) -> None:
    """scene.xml, and a PLY in meshes/ for each material.

    The PLYs are in single precision, so they lie about a nearby origin that the XML adds back.
    """
    root, origin = Element("scene", version="2.1.0"), mesh.nearby_origin
    materials, material_of_face = np.unique(mesh.materials, axis=0, return_inverse=True)
    for number, constants in enumerate(materials.tolist()):
        name, file = f"material-{number}", f"meshes/{number}.ply"
        part = trimesh.Trimesh(
            **trimesh.triangles.to_kwargs(mesh.triangles[material_of_face == number] - origin)
        )
        with atomic(folder / file) as temporary:
            part.export(temporary)
        bsdf = SubElement(root, "bsdf", type="radio-material", id=name)
        for key, value in zip(SIONNA_ATTRIBUTES, constants):
            SubElement(bsdf, "float", name=key, value=str(value))
        shape = SubElement(root, "shape", type="ply", id=f"shape-{number}")
        SubElement(shape, "string", name="filename", value=file)
        SubElement(shape, "boolean", name="face_normals", value="true")
        SubElement(shape, "ref", name="bsdf", id=name)
        transform = SubElement(shape, "transform", name="to_world")
        SubElement(transform, "translate", value=" ".join(map(str, origin)))
    indent(root)
    write_text(folder / "scene.xml", tostring(root, encoding="unicode") + "\n")
