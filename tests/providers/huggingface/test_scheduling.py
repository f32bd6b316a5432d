"""How the two runner threads of a CPU share its cores."""

from functools import partial

import torch

from cseval.providers.huggingface.sampling import Sampler
from tests.support.local_requests import create_request, generate_texts
from tests.support.tiny_models import save_tiny_model


def test_single_sequence_gets_the_idle_runners_cores(monkeypatch, request):
    core_counts, advance_sequences = [], Sampler.advance_sequences

    def record_step(*arguments):
        core_counts.append(torch.get_num_threads())
        advance_sequences(*arguments)

    monkeypatch.setattr(Sampler, "advance_sequences", record_step)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    generate_texts(save_tiny_model("model"), [create_request()], max_tokens=8)
    assert core_counts[-1] == 2
