import os

# huggingface_hub reads these at import. No test may reach a real host or see a real token.
for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING", "TRAINIUM_", "GRADIO_"))]:
    del os.environ[name]
os.environ |= {"HF_HUB_OFFLINE": "1", "GRADIO_ANALYTICS_ENABLED": "False"}

import pytest  # noqa: E402
from huggingface_hub import constants  # noqa: E402
from hypothesis import HealthCheck  # noqa: E402
from hypothesis import settings as hypothesis  # noqa: E402
from starlette.testclient import TestClient  # noqa: E402
from trainium_support.views.routes import routes  # noqa: E402

from tests.support.fake_hub import FakeHub  # noqa: E402
from tests.support.server import Server, environment  # noqa: E402
from trainium_support.service.answers.lookup import Lookup  # noqa: E402
from trainium_support.service.loading.store import Store  # noqa: E402
from trainium_support.settings import Settings  # noqa: E402

hypothesis.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
hypothesis.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "hf-home"
    monkeypatch.setattr(constants, "HF_HOME", str(folder))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(folder / "token"))
    return folder


@pytest.fixture
def use_hub(monkeypatch):
    """Points this process's Hub client at a loopback Hub."""

    def use(fake):
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, fake.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", fake.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)

    return use


@pytest.fixture
def hub(use_hub):
    fake = FakeHub()
    use_hub(fake)
    yield fake
    fake.close()


@pytest.fixture
def store(hub):
    loaded = Store(Settings())
    loaded.refresh()
    yield loaded
    loaded.stop()


@pytest.fixture
def client():
    """Makes a client of the routes over a store or a look-up."""
    return lambda source: TestClient(
        routes(source if isinstance(source, Lookup) else Lookup(source)), base_url="http://testserver/api/v1"
    )


@pytest.fixture
def api(client, store):
    return client(store)


@pytest.fixture(scope="session")
def sample_server(tmp_path_factory):
    with Server(environment(tmp_path_factory.mktemp("sample")), "--sample") as server:
        yield server.settled()
