"""A reader for each layout of rays. To add a dataset, write a module like `Reader` and list it in `READERS`."""

from functools import lru_cache
from pathlib import Path
from typing import Protocol

from common.errors import InputError
from common.files.hashes import digest
from geonr_psw.dataset.links import Links
from geonr_psw.readers import chanformer, deep_mimo, ray_table, raymobtime


class Reader(Protocol):
    HAS_BANDS: bool
    """Whether `band_ghz` chooses among the files."""
    TRACED: bool
    """Whether the rays are known to be exact, and their conventions fixed."""

    def files(self, path: Path) -> list[Path]:
        """What the links are read from, in a fixed order. Empty if the path is in another layout."""

    def name(self, path: Path) -> str:
        """The dataset's name in tables."""

    def read(self, path: Path, band_ghz: float) -> Links: ...


READERS: tuple[Reader, ...] = (ray_table, deep_mimo, raymobtime, chanformer)


def reader_of(path: Path) -> Reader:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    for reader in READERS:
        if reader.files(path):
            return reader
    raise InputError(
        f"{path}: not a ray table, and holds no known dataset's files, "
        "such as Raymobtime's *_e0.hdf5, ChanFormer's Info_selected.txt or DeepMIMO's params.json"
    )


def identify(path: Path) -> tuple[str, str]:
    """The dataset's name in tables, and a hash of its files."""
    reader = reader_of(path)
    return reader.name(path), digest(*reader.files(path))


def load(path: Path, band_ghz: float = 60.0) -> Links:
    return _load(path, band_ghz, identify(path)[1])


@lru_cache(maxsize=4)
def _load(path: Path, band_ghz: float, content_hash: str) -> Links:
    return reader_of(path).read(path, band_ghz)
