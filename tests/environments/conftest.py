import pytest

from cseval.environments import log_database
from cseval.environments.query_pool import QueryPool
from cseval.utils.garbage_collection import disable_gc


@pytest.fixture(autouse=True)
def defer_garbage_collection():
    """Generating an episode allocates many objects, and each collection would scan them again."""
    with disable_gc():
        yield


@pytest.fixture
def query_pool(monkeypatch):
    """A pool whose workers start during the test, and so inherit its limits."""
    pool = QueryPool()
    monkeypatch.setattr(log_database, "get_query_pool", lambda: pool)
    return pool
