import pytest

from glocfm.dataset.builtin import shipped_rooms
from glocfm.dataset.rooms import read_traced_room


@pytest.fixture(scope="session")
def room():
    return read_traced_room(shipped_rooms("val")[1])
