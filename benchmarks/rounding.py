"""Count the bfloat16 answers that differ from unbatched transformers."""

import argparse
import json
import tempfile
from itertools import islice

import torch
import transformers

import cseval
from cseval.providers.huggingface.response_parser import ParsedResponse, ResponseParser

MAX_TOKENS = 32

argument_parser = argparse.ArgumentParser(description=__doc__)
argument_parser.add_argument("--data", default="official")
argument_parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
argument_parser.add_argument("--choices", type=int, default=200, help="Questions to score.")
argument_parser.add_argument("--replies", type=int, default=50, help="Questions to generate.")
arguments = argument_parser.parse_args()

tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
reference = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype="bfloat16")


def run_cseval(method: str, limit: int) -> list[cseval.Result]:
    spec = cseval.ModelSpec(
        f"hf:{arguments.model}",
        method=method,
        dtype="bfloat16",
        temperature=0,
        max_tokens=MAX_TOKENS,
    )
    with tempfile.TemporaryDirectory() as run_directory:
        return cseval.run(
            spec, arguments.data, types=["single"], limit=limit, out=run_directory
        ).results


def encode_prompt(result: cseval.Result) -> dict[str, torch.Tensor]:
    messages = [{"role": "user", "content": cseval.render_prompt(result.question)}]
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")


def print_differences(label: str, total: int, logit_gaps: list[float]) -> None:
    max_gap = max(logit_gaps, default=0)
    print(f"{len(logit_gaps)} of {total} {label} differ; maximum reference logit gap {max_gap:.3f}")


with torch.inference_mode():
    logit_gaps = []
    for result in run_cseval("logprob", arguments.choices):
        logits = reference(**encode_prompt(result), logits_to_keep=1).logits[0, -1].float()
        scores = {
            letter: float(logits[tokenizer.convert_tokens_to_ids(letter)])
            for letter in result.question.letters
        }
        if (expected := max(scores, key=scores.get)) != result.reply.text:
            logit_gaps.append(scores[expected] - scores[result.reply.text])
    print_differences("choices", arguments.choices, logit_gaps)

    # Store replies as token ids, because decoded text does not encode to the same tokens.
    ResponseParser.parse_tokens = lambda _, request, prompt, ids: ParsedResponse(json.dumps(ids))
    logit_gaps = []
    for result in run_cseval("generate", arguments.replies):
        stop_tokens = [tokenizer.eos_token_id] * (result.reply.finish == "stop")
        output = reference.generate(
            **encode_prompt(result),
            max_new_tokens=MAX_TOKENS,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        steps = zip(output.logits, json.loads(result.reply.text) + stop_tokens, strict=False)
        divergences = (
            float(logits.max() - logits[0, token])
            for logits, token in steps
            if logits.argmax() != token
        )
        logit_gaps += islice(divergences, 1)
    print_differences("greedy replies", arguments.replies, logit_gaps)
