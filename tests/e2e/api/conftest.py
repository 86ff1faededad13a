import pytest

from support import shipped_apps_policy


@pytest.fixture
def broker(new_broker):
    return new_broker(shipped_apps_policy())


@pytest.fixture
def api(new_api, ana):
    return new_api(ana)
