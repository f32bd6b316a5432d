"""Credentials in --extra."""

import pytest

from cseval import ModelSpec
from cseval.providers import create_model
from cseval.providers.secrets import redact_secrets

SECRET = "0123456789abcdefghij"


@pytest.mark.parametrize(
    "extra",
    [
        {"hf_token": SECRET},
        {"hfToken": SECRET},
        {"subscription-key": SECRET},
        {"extra_headers": {"X-Anything": SECRET}},
        {"extra_headers": [["X-Anything", SECRET]]},
        {"fallbacks": ({"params": {"aws_secret_access_key": SECRET}},)},
        {"anything": f"sk-{SECRET}"},
        {"anything": f"Bearer {SECRET}"},
        {"api_base": f"https://user:{SECRET}@box.example/v1"},
        {"callback": f"https://box.example/?sig={SECRET}"},
    ],
)
def test_secret_reaches_neither_identity_nor_used(extra):
    model = create_model(ModelSpec("openai:m", base_url="http://box.example", extra=extra))
    assert SECRET not in repr((model.identity, model.used))


def test_fields_that_change_a_reply_are_kept():
    extra = {"eos_token": "</s>", "max_tokens": 9, "stop": ["key"], "reasoning_effort": "high"}
    assert redact_secrets(extra) == extra
