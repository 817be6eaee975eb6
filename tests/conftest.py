import pytest

from common.errors import InputError
from common.raytracer import load_sionna


@pytest.fixture(scope="session")
def sionna():
    try:
        return load_sionna()
    except InputError as error:
        pytest.skip(str(error))
