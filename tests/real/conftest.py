from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.real.downloads import HERE, output_of


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A folder of tiny models with random weights, with a space and both quotes in its name."""
    folder = tmp_path_factory.mktemp("tiny") / 'Ann\'s "tiny" models'
    output_of(HERE / "tiny_models.py", folder)
    return folder


@pytest.fixture(scope="session", autouse=True)
def meta_build(request):
    """Slow, and one core's work, so it runs beside the first tests."""
    wanted = any("library" in test.fixturenames for test in request.session.items)
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(output_of, HERE / "build_on_meta.py") if wanted else None
