"""`cseval.run` on a transformers model that is already in memory."""

import random

import peft
import pytest
import torch
import transformers

import cseval
from cseval import InputError, ModelError, ModelSpec
from tests.support.architectures import ARCHITECTURES
from tests.support.commands import write_quiz
from tests.support.tiny_models import save_tiny_model


def load_pair(family="llama", **config_overrides):
    save_tiny_model("model", family, {"do_sample": True}, **config_overrides)
    model = transformers.AutoModelForCausalLM.from_pretrained("model", attn_implementation="eager")
    return model.train(), transformers.AutoTokenizer.from_pretrained("model", padding_side="left")


def get_state(model, tokenizer):
    return {
        "modules": [
            (module.training, sorted(vars(module)), list(module._forward_hooks))
            for module in model.modules()
        ],
        "tensors": [
            (tensor.data_ptr(), tensor.requires_grad, tensor.dtype, tensor.tolist())
            for tensor in (*model.parameters(), *model.buffers())
        ],
        "configs": (model.config.to_dict(), model.generation_config.to_dict()),
        "attention": model.config._attn_implementation,
        "rng": (torch.get_rng_state().tolist(), random.getstate()),
        "threads": torch.get_num_threads(),
        "tokenizer": (
            tokenizer.padding_side,
            tokenizer.chat_template,
            tokenizer._tokenizer.to_str(),
        ),
    }


def get_texts(model, **settings):
    return [result.reply.text for result in cseval.run(model, write_quiz(3), **settings).results]


@pytest.mark.parametrize("architecture", ["qwen3_5_text", "dynamic_rope"])
def test_replies_equal_the_checkpoint_and_state_is_unchanged(architecture):
    overrides = {"family": architecture, "attention_dropout": 0.5} | ARCHITECTURES[architecture]
    overrides.pop("sampling", None)
    model, tokenizer = load_pair(**overrides)
    model.get_input_embeddings().eval().requires_grad_(False)
    weights_used = set()
    model.lm_head.register_forward_hook(lambda layer, *_: weights_used.add(layer.weight.data_ptr()))
    batch = tokenizer(["key port"], truncation=True, max_length=9, return_tensors="pt")
    spec = ModelSpec("hf:model", max_tokens=4)
    expected_texts, expected_state = get_texts(spec, seed=3), get_state(model, tokenizer)

    assert get_texts((model, tokenizer, spec), seed=3) == expected_texts
    assert get_state(model, tokenizer) == expected_state
    assert weights_used == {model.lm_head.weight.data_ptr()}
    model(**batch, labels=batch.input_ids).loss.backward()


def test_updated_lora_weights_are_evaluated_again():
    model, tokenizer = load_pair(max_position_embeddings=150)
    model = peft.get_peft_model(model, peft.LoraConfig())
    before = get_texts((model, tokenizer))
    for weight in model.parameters():
        weight.data += weight.requires_grad
    assert get_texts((model, tokenizer)) != before


def test_hook_inside_a_decoder_layer_is_applied():
    model, tokenizer = load_pair(max_position_embeddings=150)
    before = get_texts((model, tokenizer))
    model.model.layers[0].mlp.register_forward_hook(lambda *arguments: -arguments[-1])
    run = cseval.run((model, tokenizer), write_quiz(3))
    assert run.summary.used["path"] == "packed"
    assert [result.reply.text for result in run.results] != before


def test_state_is_restored_after_an_error():
    model, tokenizer = load_pair()
    model.lm_head.weight.data[0] = torch.inf
    expected = get_state(model, tokenizer)
    with pytest.raises(ModelError, match="NaN"):
        get_texts((model, tokenizer))
    assert get_state(model, tokenizer) == expected


def test_invalid_arguments_are_rejected():
    model, tokenizer = load_pair()
    prompt_tuning = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    for argument, message in [
        (model, r"\(model, tokenizer\)"),
        ((tokenizer, model), "language model head"),
        ((model, tokenizer, ModelSpec("hf:m", dtype="float16")), "cannot set"),
        ((peft.get_peft_model(model, prompt_tuning), tokenizer), "prompt-learning"),
    ]:
        with pytest.raises(InputError, match=message):
            get_texts(argument)


def test_task_settings_apply_to_the_weights_in_memory():
    questions = cseval.load_questions(write_quiz(1))
    task = cseval.Task("quiz", "1", lambda _: questions, settings={"max_tokens": 1})
    summary = cseval.run((*load_pair(), ModelSpec("hf:./not-on-disk")), task).summary
    assert (summary.task_settings, summary.tokens["output"]) == ({"max_tokens": 1}, 1)
