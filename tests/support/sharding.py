"""A pytest plug-in for `--dist each`, with which each xdist worker collects only its own shard.

In xdist's other modes every worker collects every module, and so imports torch.
"""

import pytest
from xdist import is_xdist_controller

# Path prefixes, of which the first match applies. Modules that share imports, a browser or cached
# questions are together, and the shards take about equally long. One more has all other modules.
SHARD_PREFIXES = (
    (
        "tests/providers/huggingface/",
        "tests/integrations/test_trainer_callback.py",
        "tests/integrations/test_lm_eval_task.py",
        "tests/web/leaderboard/test_deployment.py",
        "tests/test_docs.py",
    ),
    ("tests/web/", "tests/report/", "tests/leaderboard/", "tests/analysis/", "tests/metrics/"),
    ("tests/generators/", "tests/environments/", "tests/bank/", "tests/authoring/"),
)
SHARD_COUNT = len(SHARD_PREFIXES) + 1


def get_shard_index(path):
    matches = (index for index, prefixes in enumerate(SHARD_PREFIXES) if path.startswith(prefixes))
    return next(matches, SHARD_COUNT - 1)


def pytest_xdist_setupnodes(config, specs):
    if (config.option.dist, len(specs)) != ("each", SHARD_COUNT):
        raise pytest.UsageError(f"{__name__} needs --dist each --numprocesses {SHARD_COUNT}.")


def pytest_ignore_collect(collection_path, config):
    if collection_path.is_file():
        shard_index = get_shard_index(collection_path.relative_to(config.rootpath).as_posix())
        # Unlike None, False would override --ignore.
        return config.workerinput["workerid"] != f"gw{shard_index}" or None
    return None


def pytest_sessionstart(session):
    if is_xdist_controller(session):
        session.config.pluginmanager.register(ProgressTotal(session))


class ProgressTotal:
    """xdist takes the test count of one worker as the total of the progress percentage."""

    def __init__(self, session):
        self._session, self._test_count = session, 0

    def pytest_xdist_node_collection_finished(self, ids):
        self._test_count += len(ids)

    def pytest_runtest_logstart(self):
        self._session.testscollected = self._test_count
