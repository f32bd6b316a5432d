"""Small models with random weights, saved as real checkpoints."""

from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

SMOLLM2_MODEL_ID = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATML_TEMPLATE = (
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
_TRAINING_TEXT = "key port token hash nonce cipher log user assistant Answer question option " * 2
_CONFIG = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 4096,
    "initializer_range": 0.3,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}


@cache
def _train_tokenizer_json():
    """A byte-level BPE with a few merges, which loads far faster than a published tokenizer."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=_SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([_TRAINING_TEXT], trainer)
    return tokenizer.to_str()


def create_tokenizer(template=CHATML_TEMPLATE, added_tokens=(), **settings):
    """With `template=None`, the tokenizer of a base model."""
    eos_token = "<|im_end|>" if template else "<|endoftext|>"
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_train_tokenizer_json()),
        chat_template=template,
        **{"bos_token": "<|im_start|>", "eos_token": eos_token} | settings,
    )
    tokenizer.add_tokens(list(added_tokens))
    return tokenizer


def get_auto_class(config):
    if getattr(config, "vision_config", None):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def save_tiny_model(directory, family="llama", sampling=None, tokenizer=None, **config_overrides):
    """Save a model and return its `hf:` name."""
    if tokenizer is None:
        tokenizer = create_tokenizer()
    torch.manual_seed(0)
    settings = _CONFIG | {"vocab_size": len(tokenizer)} | config_overrides
    if vision_config := settings.pop("vision_config", None):
        outer_settings = settings.pop("outer_settings", {})
        settings = {"text_config": settings, "vision_config": vision_config} | outer_settings
    config = transformers.AutoConfig.for_model(family, **settings)
    model = get_auto_class(config).from_config(config, dtype=config.dtype or "float32")
    for name, weight in model.named_parameters():
        if name.endswith("norm.weight"):  # initially constant, which would hide an unused one
            weight.data += torch.rand_like(weight) / 2
    model.generation_config.update(**sampling or {})
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return f"hf:{directory}"
