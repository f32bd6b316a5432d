"""Finished replies whose content is empty, because the server filed it all as reasoning."""

import cseval
from tests.support.commands import create_model_spec, write_quiz
from tests.support.mock_server import create_completion

MISFILED = create_completion(None, reasoning_content="The answer is B.")


def test_a_majority_is_a_server_fault_and_is_asked_again(serve):
    server = serve(lambda call: MISFILED)
    summary = cseval.run(create_model_spec(server), write_quiz(3)).summary
    assert (summary.complete, summary.statuses) == (False, {"failed": 3})
    assert (
        "held only reasoning" in summary.warnings[0] and "--reasoning-parser" in summary.warnings[0]
    )
    server.script = lambda call: "B"
    run = cseval.run(create_model_spec(server), write_quiz(3))
    assert (run.summary.accuracy, run.results[0].reply.text) == (100, "B")


def test_a_minority_is_the_models_failure_to_answer(serve):
    server = serve(lambda call: MISFILED if "q0?" in call.prompt else "B")
    summary = cseval.run(create_model_spec(server), write_quiz(3)).summary
    assert summary.statuses == {"correct": 2, "no_answer": 1}
    assert summary.warnings[0].startswith("1 of 3 finished replies held only reasoning")
