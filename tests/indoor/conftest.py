import pytest

from common.errors import InputError
from common.raytracer import load_sionna
from glocfm.dataset.builtin import shipped_rooms
from glocfm.dataset.rooms import read_traced_room


@pytest.fixture(scope="session")
def room():
    return read_traced_room(shipped_rooms("val")[1])


@pytest.fixture(scope="session")
def sionna():
    try:
        return load_sionna()
    except InputError as error:
        pytest.skip(str(error))
