"""Locating and loading checkpoints, adapters and chat templates."""

import json
import os
from pathlib import Path
from unittest.mock import Mock

import peft
import pytest
import transformers
from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

from cseval import InputError, ModelError, ModelSpec
from cseval.providers.huggingface.model import create_model
from tests.support.architectures import ARCHITECTURES
from tests.support.commands import run_cli, write_quiz
from tests.support.local_requests import create_request, generate_texts, send_requests
from tests.support.tiny_models import CHATML_TEMPLATE, create_tokenizer, save_tiny_model


def edit_config(**changes):
    path = Path("model/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def get_identity(name, **settings):
    return create_model(ModelSpec(name, **settings), seed=0, key_env="").identity


def send_one_request(name, **settings):
    used, (reply,) = send_requests(name, [create_request()], max_tokens=2, **settings)
    return used, reply


def test_command_prints_no_library_output():
    process = run_cli(
        "run", save_tiny_model("model"), "--data", write_quiz(2), "--method", "logprob", "--json"
    )
    assert process.returncode == 0
    assert json.loads(process.stdout)["used"]["logprob_requests"] == 2
    for text in ("nanobind", "Loading weights", "Warning", "[transformers]"):
        assert text not in process.stderr


def test_remote_code_requires_flag():
    name = save_tiny_model("model")
    Path("model/custom.py").write_text("open('executed', 'w').close()")
    edit_config(model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    with pytest.raises(InputError, match="--trust-remote-code"):
        send_one_request(name)
    assert not Path("executed").exists()


def test_missing_weights_raise_model_error():
    name = save_tiny_model("model")
    edit_config(num_hidden_layers=3)
    with pytest.raises(ModelError, match="lacks some weights"):
        send_one_request(name)


def test_wrong_checkpoint_path_names_the_directory(monkeypatch):
    Path("run/checkpoint-5").mkdir(parents=True)
    Path("run/checkpoint-5/adapter_config.json").touch()
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=OSError))
    with pytest.raises(InputError, match=r"'hf:.*run/\*'"):
        get_identity("hf:run")
    with pytest.raises(InputError, match="directory run/checkpoint-50 does not exist"):
        get_identity("hf:run/checkpoint-50")
    with pytest.raises(InputError, match="is not a directory, and the Hugging Face hub"):
        get_identity("hf:organization/model")


def test_identity_changes_with_weights():
    name = save_tiny_model("model")
    original = get_identity(name)
    os.utime("model/model.safetensors", (1, 1))
    assert get_identity(name) != original


def test_identity_matches_stored_runs_and_omits_secrets():
    name = save_tiny_model("model")
    identity = get_identity(name, extra={"top_k": 5})
    assert identity == {
        "model": name,
        "weights": identity["weights"],
        "method": "generate",
        "system": None,
        "temperature": None,
        "max_tokens": None,
        "extra": {"top_k": 5},
        "dtype": "auto",
        "seed": 0,
    }
    assert "hf_example" not in str(get_identity(name, extra={"hf_token": "hf_example"}))


def test_mixture_of_experts_records_active_parameters():
    experts = {"num_experts": 4, "num_experts_per_tok": 1, "moe_intermediate_size": 16}
    used, _ = send_one_request(save_tiny_model("model", "qwen3_moe", **experts))
    # Two layers, each with three inactive experts of three matrices.
    assert used["parameters"] - used["active_parameters"] == 2 * 3 * 3 * 32 * 16


def test_lora_adapter_matches_merged_weights():
    base, merged = save_tiny_model("base"), save_tiny_model("merged")
    config = peft.LoraConfig(target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    tuned = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained("base"), config)
    tuned.save_pretrained("lora")
    tuned.merge_and_unload().save_pretrained("merged")
    texts = [generate_texts(name, max_tokens=4) for name in ("hf:lora", merged, base)]
    assert texts[0] == texts[1] != texts[2]
    save_tiny_model("base", num_hidden_layers=1)
    with pytest.raises(ModelError, match="does not match"):
        send_one_request("hf:lora")


def test_adapter_with_added_token_loads():
    save_tiny_model("base")
    tokenizer = create_tokenizer(added_tokens=["<new>"])
    model = transformers.AutoModelForCausalLM.from_pretrained("base")
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    adapter = peft.get_peft_model(model, peft.LoraConfig())
    adapter.save_pretrained("lora", save_embedding_layers=True)
    tokenizer.save_pretrained("lora")
    # An untrained adapter is the identity function.
    assert generate_texts("hf:lora", max_tokens=2) == generate_texts("hf:base", max_tokens=2)


def test_missing_directory_or_tokenizer_raises_input_error():
    save_tiny_model("checkpoint")
    for path in Path("checkpoint").glob("tokenizer*"):
        path.unlink()
    for name, message in (("checkpoint", "has no tokenizer"), ("./chekpoint", "does not exist")):
        with pytest.raises(InputError, match=message):
            send_one_request(f"hf:{name}")


def test_template_is_read_from_json_file_or_extra():
    name = save_tiny_model("model")
    expected = send_one_request(name)
    Path("model/chat_template.jinja").unlink()
    assert send_one_request(name, extra={"chat_template": CHATML_TEMPLATE}) == expected
    Path("model/chat_template.json").write_text(json.dumps({"chat_template": CHATML_TEMPLATE}))
    assert send_one_request(name) == expected
    Path("model/chat_template.json").write_text("{}")
    with pytest.raises(InputError, match="not a valid chat template file"):
        send_one_request(name)
    with pytest.raises(InputError, match="text of a Jinja template"):
        send_one_request(name, extra={"chat_template": "template.jinja"})


@pytest.mark.parametrize(
    ("directory", "tokenizer_settings", "is_chat"),
    [
        ("model", {"eos_token": "<|im_end|>"}, True),
        ("Example-7B-Instruct", {}, True),
        ("Example-V4", {"added_tokens": ["<｜User｜>", "<｜Assistant｜>"]}, True),
        ("Example-V4-Base", {"added_tokens": ["<｜User｜>", "<｜Assistant｜>"]}, False),
        ("model", {}, False),
    ],
)
def test_chat_model_without_template_is_rejected(directory, tokenizer_settings, is_chat):
    name = save_tiny_model(directory, tokenizer=create_tokenizer(None, **tokenizer_settings))
    if is_chat:
        with pytest.raises(InputError, match=r"no Jinja chat template.*chat_template\.jinja"):
            send_one_request(name)
    used, _ = send_one_request(name, extra={"chat_template": False} if is_chat else {})
    assert used["chat_template"] is False


def test_unknown_template_variable_is_rejected():
    with pytest.raises(InputError, match="enable_thinkng"):
        send_one_request(save_tiny_model("model"), extra={"enable_thinkng": False})


def test_mistral_tokenizer_keeps_its_template_beside_mistral_common(monkeypatch):
    name = save_tiny_model("model", "mistral")
    # What transformers finds when mistral-common is installed and the checkpoint has tekken.json.
    resolver = "transformers.integrations.mistral.tokenizer.resolve_mistral_format"
    monkeypatch.setattr(resolver, lambda *_, **__: (True, "tekken.json"))
    monkeypatch.setitem(TOKENIZER_MAPPING_NAMES, "mistral", "MistralCommonBackend")
    assert send_one_request(name)[0]["chat_template"] is True


@pytest.mark.parametrize("architecture", ["gpt_oss", "qwen3_5_text"])
def test_bfloat16_model_passes_the_packing_probe(architecture):
    name = save_tiny_model("model", architecture, **ARCHITECTURES[architecture])
    assert send_one_request(name, dtype="bfloat16")[0]["path"] == "packed"
