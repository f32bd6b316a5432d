"""A negative token count from a server is unknown usage, and does not stop the run."""

import pytest

import cseval
from tests.support.commands import write_quiz
from tests.support.mock_server import create_completion

BODIES = {
    "openai:m": create_completion("B")
    | {
        "usage": {
            "prompt_tokens": -9,
            "completion_tokens": 2,
            "prompt_tokens_details": {"cached_tokens": -1, "cache_write_tokens": -1},
        }
    },
    "anthropic:m": {
        "content": [{"type": "text", "text": "B"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": -1, "cache_read_input_tokens": -1, "output_tokens": 2},
    },
    "openai-responses:m": {
        "status": "completed",
        "output": [{"type": "message", "content": [{"type": "output_text", "text": "B"}]}],
        "usage": {"input_tokens": -1, "output_tokens": 2},
    },
    "ollama:m": {
        "message": {"content": "B"},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": -1,
        "eval_count": 2,
    },
}


@pytest.mark.parametrize("model", BODIES)
def test_negative_token_count_is_stored_as_zero(serve, model):
    spec = cseval.ModelSpec(model, base_url=serve(lambda call: BODIES[model]).url)
    summary = cseval.run(spec, write_quiz(1)).summary
    assert (summary.statuses, summary.tokens) == ({"correct": 1}, {"input": 0, "output": 2})
