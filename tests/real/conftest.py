import pytest

from tests.real.downloads import HERE, output_of


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A folder of tiny models with random weights, with a space and both quotes in its name."""
    folder = tmp_path_factory.mktemp("tiny") / 'Ann\'s "tiny" models'
    output_of(HERE / "tiny_models.py", folder)
    return folder
