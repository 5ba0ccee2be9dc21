import pytest
from planting import Checker


@pytest.fixture
def checked(tmp_path):
    """Writes rows to a file and checks them."""
    return Checker(tmp_path)
