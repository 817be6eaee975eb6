"""The generated datasets: shipped rooms are read from the package, and the others are traced on first use."""

from dataclasses import asdict
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from common.files.hashes import digest, visible
from glocfm.dataset.storage import save_room
from glocfm.simulate.floorplan import draw_layout
from glocfm.simulate.protocol import DATASETS, PROTOCOLS
from glocfm.simulate.tracing import trace

SHIPPED = Path(__file__).parents[1] / "data"


def fingerprint(dataset: str) -> str:
    """Tracing is not bit-identical across machines, so the protocol stands for the rooms that aren't shipped."""
    protocols = [asdict(PROTOCOLS[name]) for name in DATASETS[dataset]]
    return digest(*protocols, *visible((SHIPPED / "rooms").glob("*/*.h5")))


def shipped_rooms(split: str) -> list[Path]:
    return visible((SHIPPED / "rooms" / split).glob("*.h5"))


def generate(name: str, split: str, folder: Path, shard: slice = slice(None)) -> list[Path]:
    """The files of a split, tracing into `folder` those that are neither shipped nor there yet."""
    protocol = PROTOCOLS[name]
    files = {}
    for index in protocol.indices(split)[shard]:
        relative = Path(name, split, f"{index:03d}.h5")
        files[index] = SHIPPED / relative if (SHIPPED / relative).exists() else folder / relative
    missing = [index for index, path in files.items() if not path.exists()]
    for index in tqdm(missing, f"tracing {name} {split}", unit="room", disable=not missing):
        path = files[index]
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.stem}.lock")):
            if not path.exists():
                layout = draw_layout(protocol, index)
                save_room(path, layout, trace(layout, protocol.rays, protocol.kept_paths, index))
    return list(files.values())
