"""Time one loaded model: cseval's engine beside transformers' continuous batching.

Also compares the rate at which prompts are read with the device's matrix multiplication rate.
"""

import argparse
import tempfile
import time

import torch
import transformers

import cseval
from cseval.datasets.select import select_sample


def measure_matrix_rate(model):
    """FLOP/s for a square product in the model's precision."""
    size, count = (8192, 200) if model.device.type == "cuda" else (2048, 10)
    matrix = torch.randn(size, size, device=model.device, dtype=model.dtype)
    (matrix @ matrix)[0, 0].item()
    start = time.perf_counter()
    for _ in range(count):
        product = matrix @ matrix
    product[0, 0].item()  # waits for the device
    return count * 2 * size**3 / (time.perf_counter() - start)


def time_cseval(model, tokenizer, questions, **settings):
    """Return the seconds, and the tokens that went through the model."""
    token_counts = []
    hook = model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: token_counts.append(inputs[0].numel())
    )
    spec, start = cseval.ModelSpec("hf:model", **settings), time.perf_counter()
    with hook, tempfile.TemporaryDirectory() as output_directory:
        cseval.run((model, tokenizer, spec), questions, out=output_directory)
        return time.perf_counter() - start, sum(token_counts)


def time_generate_batch(model, prompts, max_tokens):
    generation = transformers.GenerationConfig(
        max_new_tokens=max_tokens,
        do_sample=False,
        eos_token_id=model.generation_config.eos_token_id,
    )
    # Its default cache takes nearly all of a CPU's memory, and its default kernel is a download.
    limits = {"num_blocks": 64, "max_batch_tokens": 512} if model.device.type == "cpu" else {}
    batching = transformers.ContinuousBatchingConfig(auto_switch_to_flash=False, **limits)
    start = time.perf_counter()
    outputs = model.generate_batch(prompts, generation, batching)
    assert len(outputs) == len(prompts)
    assert not any(output.error for output in outputs.values())
    return time.perf_counter() - start


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--data", default="official", help="The official questions, or their file.")
parser.add_argument("--limit", type=int, default=16)
parser.add_argument("--max-tokens", type=int, default=24)
arguments = parser.parse_args()

device, dtype = ("cuda", "bfloat16") if torch.cuda.is_available() else ("cpu", "float32")
tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
model = transformers.AutoModelForCausalLM.from_pretrained(
    arguments.model, device_map=device, dtype=dtype, use_kernels=False
)
pool = [
    question for question in cseval.load_questions(arguments.data) if len(question.options) == 4
]
questions = select_sample(pool, types=["single"], limit=arguments.limit, seed=11)
chats = [[{"role": "user", "content": cseval.render_prompt(question)}] for question in questions]
prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]

matrix_rate = measure_matrix_rate(model)
seconds, token_count = time_cseval(model, tokenizer, questions, method="logprob")
# Shared prefixes and the embeddings are not counted, as they are not multiplied.
parameter_count = sum(weights.numel() for weights in model.get_decoder().layers.parameters())
rate = 2 * parameter_count * token_count / seconds
print(f"{sum(map(len, prompts)):,} prompt tokens, {token_count:,} of them computed")
print(f"{rate / 1e12:.3g} of {matrix_rate / 1e12:.3g} TFLOP/s ({rate / matrix_rate:.0%})")
print(f"logprob: cseval {seconds:.2f} s", flush=True)
seconds, _ = time_cseval(
    model, tokenizer, questions, temperature=0, max_tokens=arguments.max_tokens
)
print(f"generate: cseval {seconds:.2f} s", flush=True)
for label, max_tokens in ("logprob", 1), ("generate", arguments.max_tokens):
    seconds = time_generate_batch(model, prompts, max_tokens)
    print(f"{label}: generate_batch {seconds:.2f} s", flush=True)
