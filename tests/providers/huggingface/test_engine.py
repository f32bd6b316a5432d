"""In float32, local inference equals unbatched transformers."""

import asyncio
import random
from collections import Counter
from unittest.mock import Mock

import pytest
import torch
import transformers

import cseval
from cseval import ModelError, ModelSpec
from cseval.providers.huggingface import attention, continuous_batching, runners
from cseval.providers.huggingface.continuous_batching import PackedRunner
from cseval.providers.huggingface.model import create_model
from cseval.providers.huggingface.packed_batch import enable_packing
from cseval.providers.huggingface.sampling import Sampler
from cseval.providers.huggingface.scheduling import Scheduler
from cseval.providers.huggingface.sequences import TokenSequence, is_looping
from cseval.providers.huggingface.static_batching import PaddedRunner
from tests.support.architectures import ARCHITECTURES
from tests.support.commands import write_quiz
from tests.support.local_requests import (
    create_request,
    create_requests,
    force_output,
    generate_texts,
    send_requests,
)
from tests.support.tiny_models import (
    SMOLLM2_MODEL_ID,
    create_tokenizer,
    get_auto_class,
    save_tiny_model,
)


class ReferenceModel:
    def __init__(self, name):
        source = name.removeprefix("hf:")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        auto_class = get_auto_class(transformers.AutoConfig.from_pretrained(source))
        self.model = auto_class.from_pretrained(source, dtype=torch.float32, use_kernels=False)

    def encode_prompt(self, request):
        text = request.messages[0].content
        if not self.tokenizer.chat_template:
            return self.tokenizer.encode(text + ("\n答案：" if request.id == "zh" else "\nAnswer:"))
        messages = [{"role": "user", "content": text}]
        return self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    def generate_text(self, request, max_tokens):
        prompt = torch.tensor([self.encode_prompt(request)])
        tokens = self.model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=max_tokens,
            do_sample=False,
        )
        text = self.tokenizer.decode(tokens[0, prompt.shape[1] :])
        return text.removesuffix(self.tokenizer.eos_token)

    @torch.inference_mode()
    def compute_logprobs(self, request):
        prompt = self.encode_prompt(request)
        separator = " " * (not self.tokenizer.chat_template and request.id != "zh")
        logprobs, by_prefix = {}, {}
        for choice in request.choices:
            tokens = self.tokenizer.encode(separator + choice, add_special_tokens=False)
            if (prefix := tuple(tokens[:-1])) not in by_prefix:
                output = self.model(torch.tensor([[*prompt, *prefix]]))
                by_prefix[prefix] = output.logits[0, len(prompt) - 1 :].log_softmax(-1)
            logprobs[choice] = float(by_prefix[prefix][range(len(tokens)), tokens].sum())
        return logprobs


def assert_matches_reference(name, path, requests, max_tokens):
    reference = ReferenceModel(name)
    # Requests without choices are generated, so one load of the model covers both methods.
    used, replies = send_requests(
        name,
        [*(request._replace(choices=()) for request in requests), *requests],
        method="logprob",
        dtype="float32",
        max_tokens=max_tokens,
        temperature=0,
        concurrency=4,
    )
    assert used["path"] == path
    assert used["logprob_requests"] == used["generated_requests"] == len(requests)
    for request, generated, scored in zip(
        requests, replies, replies[len(requests) :], strict=False
    ):
        expected = reference.generate_text(request, max_tokens)
        # A base model is stopped at the end of its first paragraph.
        assert generated.text == expected or (
            expected.startswith(generated.text) and "\n\n" in generated.text
        )
        assert generated.logprobs is None
        expected = reference.compute_logprobs(request)
        assert scored.logprobs == pytest.approx(expected, abs=0.002)
        assert scored.text == max(expected, key=expected.get)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_architecture_matches_reference(architecture, monkeypatch):
    # Small steps split prompts into several prefill chunks.
    monkeypatch.setattr(runners, "_CPU_BATCH_LIMITS", (4, 48))
    name = save_tiny_model("model", **{"family": architecture} | ARCHITECTURES[architecture])
    path = "padded" if architecture == "dynamic_rope" else "packed"
    assert_matches_reference(name, path, create_requests(5), 6)


def emulate_flash_attention(queries, keys, values, query_offsets, slots, *arguments, **options):
    """The contract of aten::_flash_attention_forward with `seqused_k`, which needs CUDA."""
    max_queries, max_keys, _, is_causal, _ = arguments
    outputs, totals = [], []
    for index, key_count in enumerate(options["seqused_k"].tolist()):
        query = queries[query_offsets[index] : query_offsets[index + 1]].transpose(0, 1)
        assert query.shape[1] <= max_queries and key_count <= max_keys
        key, value = (
            tensor[slots[index] :][:key_count].repeat_interleave(len(query) // keys.shape[1], 1)
            for tensor in (keys, values)
        )
        distances = torch.arange(key_count - query.shape[1], key_count)[:, None] - torch.arange(
            key_count
        )
        is_masked = (distances < 0) & is_causal | (
            distances > (options["window_size_left"] or max_keys)
        )
        scores = (query @ key.permute(1, 2, 0) * options["scale"]).masked_fill(
            is_masked, -torch.inf
        )
        outputs.append((scores.softmax(-1) @ value.transpose(0, 1)).transpose(0, 1))
        totals.append(scores.logsumexp(-1))
    return torch.cat(outputs), torch.cat(totals, dim=1)


@pytest.mark.parametrize("architecture", ["gpt_oss", "llama4_text"])
@pytest.mark.parametrize("uses_flash", [True, False])
def test_gpu_attention_plans_match_reference(architecture, uses_flash, monkeypatch):
    monkeypatch.setattr(attention, "_supports_flash", lambda *_: uses_flash)
    monkeypatch.setattr(attention, "_CPU_BLOCK_SIZES", (24, 3))
    monkeypatch.setattr(torch.ops.aten, "_flash_attention_forward", emulate_flash_attention)
    name = save_tiny_model("model", architecture, **ARCHITECTURES[architecture])
    assert_matches_reference(name, "packed", create_requests(4), 4)


def test_operation_count_of_a_flash_step_does_not_depend_on_the_row_count(monkeypatch):
    name = save_tiny_model("model", sampling={"do_sample": True, "top_p": 0.9}, eos_token_id=None)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(runners, "_try_packing", lambda model: enable_packing(model) or (256, 0))
    monkeypatch.setattr(attention, "_supports_flash", lambda *_: True)
    monkeypatch.setattr(torch.ops.aten, "_flash_attention_forward", lambda q, *_, **__: (q, None))
    run_step, step_counts = PackedRunner.run_step, []

    class CallCounter(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _, arguments=(), options=None):
            step_counts[-1][function.__name__] += 1
            return function(*arguments, **options or {})

    def run_counted_step(runner, scheduler):
        if runner.batch or not runner.finished:
            step_counts.append(Counter())
        with CallCounter():
            run_step(runner, scheduler)

    monkeypatch.setattr(PackedRunner, "run_step", run_counted_step)
    for row_count in (2, 20):
        send_requests(
            name, [create_request(request_id=str(i)) for i in range(row_count)], max_tokens=2
        )
    _, small_decode, _, large_decode = step_counts
    assert small_decode == large_decode
    assert (large_decode["tolist"], large_decode["item"], large_decode["__int__"]) == (1, 0, 0)


def test_sampled_tokens_follow_the_filtered_distribution():
    sampler = Sampler(None, 0.5, {"top_k": 4, "top_p": 0.9})
    logits = torch.tensor([0.05, 0.4, 0.01, 0.16, 0.09, 0.29]).log().div(2).expand(4000, -1)
    sequences = [TokenSequence([0], 1, seed=seed) for seed in range(len(logits))]
    counts = Counter(sampler.sample_tokens(sequences, logits))
    expected = {1: 4000 * 40 / 85, 3: 4000 * 16 / 85, 5: 4000 * 29 / 85}
    assert dict(counts) == pytest.approx(expected, abs=100)


def test_long_prompt_and_reply_match_reference():
    """Covers several attention blocks in one prefill chunk, and a move to a longer slot range."""
    request = create_request("key port hash " * 100, choices=("A", "B"))
    assert_matches_reference(
        save_tiny_model("model"), "packed", [request, create_requests()[-1]], 150
    )


def test_pretrained_model_matches_reference():
    request = create_request("Which port does SSH use?", choices=("22", "443", "A"))
    assert_matches_reference(f"hf:{SMOLLM2_MODEL_ID}", "packed", [request], max_tokens=3)


def test_base_model_with_learned_positions_matches_reference():
    name = save_tiny_model("model", "gpt2", tokenizer=create_tokenizer(None), eos_token_id=0)
    assert_matches_reference(name, "packed", create_requests(4), max_tokens=8)


def test_encoder_decoder_matches_reference():
    name = "google/flan-t5-small"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    requests = [create_request("Is SSH encrypted?"), create_request("Translate to German: key")]
    texts = generate_texts(f"hf:{name}", requests, max_tokens=6)
    for request, text in zip(requests, texts, strict=True):
        prompt = tokenizer(request.messages[0].content + "\nAnswer:", return_tensors="pt")
        tokens = model.generate(**prompt, max_new_tokens=6)[0]
        assert text == tokenizer.decode(tokens, skip_special_tokens=True)


def test_sampling_uses_checkpoint_settings_and_per_request_seeds():
    name = save_tiny_model("model", sampling={"do_sample": True, "temperature": 0.8, "top_p": 0.9})
    used, replies = send_requests(name, max_tokens=8)
    assert (used["do_sample"], used["temperature"], used["top_p"]) == (True, 0.8, 0.9)
    texts = [reply.text for reply in replies]
    assert generate_texts(name, create_requests()[3:], max_tokens=8, concurrency=1) == texts[3:]
    assert texts[0] != texts[-2], "two requests with one prompt are sampled independently"
    assert generate_texts(name, max_tokens=8, seed=1)[0] != texts[0]


@pytest.fixture(params=["packed", "padded"])
def runner_name(request, monkeypatch):
    if request.param == "padded":
        monkeypatch.setattr(runners, "enable_packing", None)  # the probe fails
    return request.param


def test_out_of_memory_reduces_batch_size(monkeypatch, runner_name):
    name = save_tiny_model("model")
    expected = generate_texts(name, max_tokens=6)
    embed, failed_sizes = torch.nn.Embedding.forward, []

    def embed_with_limit(self, tokens):
        if tokens.numel() > 120:
            failed_sizes.append(tokens.numel())
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return embed(self, tokens)

    monkeypatch.setattr(torch.nn.Embedding, "forward", embed_with_limit)
    used, replies = send_requests(name, max_tokens=6)
    assert (used["path"], [reply.text for reply in replies]) == (runner_name, expected)
    assert failed_sizes


def test_batch_size_recovers_after_out_of_memory(monkeypatch, runner_name):
    name = save_tiny_model("model")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    embed, sizes = torch.nn.Embedding.forward, []

    def embed_failing_once(self, tokens):
        if tokens.numel() > 16:  # excludes the probe
            sizes.append(len(tokens) if runner_name == "padded" else tokens.numel())
            if len(sizes) == 1:
                raise torch.OutOfMemoryError("CUDA out of memory.")
        return embed(self, tokens)

    monkeypatch.setattr(torch.nn.Embedding, "forward", embed_failing_once)
    send_requests(name, create_requests(80), max_tokens=1)
    assert sizes[1] < sizes[0] == max(sizes[2:])


def test_batch_size_retries_back_off_exponentially():
    runner, failure_count = PaddedRunner(Mock(), None, 100, 8), 0
    for _ in range(10_000):
        if runner.scale_size(8) > 2:
            runner.handle_out_of_memory(Mock())
            failure_count += 1
        runner.batch[TokenSequence([], 0)] = None
        runner.remove_finished()
    assert 3 < failure_count < 15


def test_prompt_that_never_fits_fails_alone(monkeypatch, runner_name):
    name, embed = save_tiny_model("model"), torch.nn.Embedding.forward
    (oversized,) = create_tokenizer().encode("#")

    def embed_with_limit(self, tokens):
        if (tokens == oversized).sum() > 1:
            raise MemoryError
        return embed(self, tokens)

    monkeypatch.setattr(torch.nn.Embedding, "forward", embed_with_limit)
    replies = send_requests(name, list(map(create_request, ["a", "# " * 9, "c"])), max_tokens=2)[1]
    assert [reply.finish for reply in replies] == ["length", "failed", "length"]


def test_nan_logits_raise_model_error():
    name = save_tiny_model("model")
    model = transformers.AutoModelForCausalLM.from_pretrained("model")
    model.get_input_embeddings().weight.data *= 1e6
    model.save_pretrained("model")
    with pytest.raises(ModelError, match="--dtype float32"):
        cseval.run(ModelSpec(name, dtype="float16", max_tokens=2), write_quiz(1))


@pytest.mark.parametrize("family", ["qwen2", "lfm2"])
def test_cache_eviction_does_not_change_replies(monkeypatch, family):
    name = save_tiny_model("model", family, **ARCHITECTURES[family])
    expected = generate_texts(name, max_tokens=40)
    monkeypatch.setattr(continuous_batching, "_RESERVED_TOKENS", 4)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    add, added = Scheduler.add_sequences, []

    def record_added(queue, sequences):
        added.extend(len(sequence.generated) for sequence in sequences)
        add(queue, sequences)

    monkeypatch.setattr(Scheduler, "add_sequences", record_added)
    monkeypatch.setattr(runners, "_get_cache_budget_bytes", lambda model: 256 * 400)
    assert generate_texts(name, max_tokens=40) == expected
    assert any(added), "a sequence was evicted after it had generated tokens"


def test_shared_prefixes_and_earlier_turns_are_computed_once(monkeypatch):
    model = create_model(ModelSpec(save_tiny_model("model"), max_tokens=1), seed=0, key_env="")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    embed, sizes = torch.nn.Embedding.forward, []
    prompts = ["key " * 100 + f"{index} port" * 20 for index in range(4)]

    async def send_turns():
        async with model.open() as (replica,):
            monkeypatch.setattr(
                torch.nn.Embedding,
                "forward",
                lambda self, x: sizes.append(x.numel()) or embed(self, x),
            )
            for suffix in ("", " log"):
                requests = [create_request(prompt + suffix) for prompt in prompts]
                replies = await asyncio.gather(*map(replica.send_request, requests))
            return sum(reply.input_tokens for reply in replies)

    # The second turn adds a few tokens to each prompt, and the first shares 100 of them.
    assert asyncio.run(send_turns()) - 3 * 100 + 4 * 10 > sum(sizes)


def test_context_length_limits_prompt_and_reply(runner_name):
    name = save_tiny_model("model", max_position_embeddings=60)
    replies = send_requests(name)[1]
    assert {reply.finish for reply in replies} >= {"length", "too_long"}
    assert {r.input_tokens + r.output_tokens for r in replies if r.finish == "length"} == {60}


def test_loop_detection_ignores_random_tokens():
    rng = random.Random(1)
    tokens = [rng.randrange(20) for _ in range(2000)]
    assert not any(is_looping(tokens[:length]) for length in range(0, 2000, 32))
    assert not is_looping(tokens + [0] * 100)
    assert all(is_looping(tokens + tokens[:period] * (256 // period + 4)) for period in (1, 7, 200))


def test_looping_reply_is_stopped():
    # With near-zero weights, the next token depends only on the previous one.
    name = save_tiny_model("model", initializer_range=1e-9, num_hidden_layers=1)
    (reply,) = send_requests(name, [create_request()])[1]
    assert (reply.finish, reply.output_tokens < 600) == ("length", True)


def test_base_model_stops_after_first_paragraph(monkeypatch):
    tokenizer = create_tokenizer(None)
    force_output(monkeypatch, tokenizer, " B\n\nNext question")
    used, (reply,) = send_requests(
        save_tiny_model("model", tokenizer=tokenizer), [create_request()]
    )
    assert (used["chat_template"], reply.text, reply.finish) == (False, " B\n\n", "stop")
