"""Time cseval and lm-eval on local weights, as whole processes with the same prompts.

Each row uses the chat template and single-choice questions with four options. cseval runs on its
defaults. lm-eval runs at each batch size and precision given, and the ratio is to its best.
"""

import json
import tempfile
from itertools import product
from pathlib import Path

from measure import CSEVAL, PEER_SCRIPT, create_parser, time_command

import cseval
from cseval.datasets.select import select_sample

MODELS = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")]
EXAMPLE_COUNT = 5
# The mode of lm_eval_peer.py, and the flags of cseval.
ROWS = {
    "logprob": ("logprob", ["--method", "logprob"]),
    "generate": ("generate", ["--temperature", 0]),
    "sample": ("sample", ["--temperature", 0.7, "--extra", '{"top_p": 0.9}']),
    "five-shot": ("logprob", ["--method", "logprob", "--few-shot", EXAMPLE_COUNT]),
}


def write_prompts(data: str, count: int, directory: Path) -> None:
    """Write a seeded sample as questions.jsonl, and other questions as examples.jsonl."""
    pool = [question for question in cseval.load_questions(data) if len(question.options) == 4]
    sample = select_sample(pool, types=["single"], limit=count + EXAMPLE_COUNT, seed=11)
    rows = [
        json.dumps({"id": q.id, "prompt": cseval.render_prompt(q), "answer": "A"}) for q in sample
    ]
    step = len(rows) // EXAMPLE_COUNT
    examples = [rows.pop(index * step) for index in reversed(range(EXAMPLE_COUNT))]
    (directory / "examples.jsonl").write_text("\n".join(examples))
    (directory / "questions.jsonl").write_text("\n".join(rows))


def time_row(model: str, row: str, directory: Path) -> None:
    mode, flags = ROWS[row]
    data_path, examples_path = directory / "questions.jsonl", directory / "examples.jsonl"
    env = {"HF_HUB_OFFLINE": "1", "PEER_MAX_TOKENS": str(arguments.max_tokens)}
    if row == "five-shot":
        flags, env["PEER_EXAMPLES"] = [*flags, "--few-shot-data", examples_path], str(examples_path)
    command = [CSEVAL, "run", f"hf:{model}", "--data", data_path, "--json", *flags]
    timing = time_command(*command, "--max-tokens", arguments.max_tokens, env=env)
    summary = json.loads(timing.output)
    used = summary["used"]
    label = f"cseval, {used['dtype']}, {used['path']}"
    print(f"  {label}: {timing}, {timing.cpu:.0f} s CPU; {summary['tokens']}", flush=True)
    batch_sizes = {"logprob": arguments.logprob_batches, "five-shot": arguments.five_shot_batches}
    seconds = []
    for dtype, batch_size in product(
        arguments.peer_dtypes or [used["dtype"]], batch_sizes.get(row, arguments.generate_batches)
    ):
        # Offline, transformers cannot load a model on CUDA with its hub kernels enabled.
        env |= {"PEER_DTYPE": dtype, "PEER_DEVICE": used["device"], "USE_HUB_KERNELS": "NO"}
        command = [arguments.peer, PEER_SCRIPT, data_path, mode, model, batch_size]
        label = f"lm-eval, {dtype}, batch {batch_size}"
        try:
            peer = time_command(*command, env=env)
        except SystemExit as failure:
            if "out of memory" not in str(failure):
                raise
            print(f"  {label}: out of memory", flush=True)
            continue
        print(f"  {label}: {peer}, {peer.cpu:.0f} s CPU", flush=True)
        seconds.append(peer.seconds)
    if seconds:
        print(f"  ratio {min(seconds) / timing.seconds:.2f}", flush=True)


def save_random_8b(directory: str) -> None:
    """Llama-3.1-8B's shape. One token in 100 is a stop token, so reply lengths vary."""
    import torch
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=128_256,
        intermediate_size=14_336,
        num_key_value_heads=8,
        max_position_embeddings=8192,
    )
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.generation_config.eos_token_id = list(range(2, config.vocab_size, 100))
    model.save_pretrained(directory)
    transformers.AutoTokenizer.from_pretrained(arguments.models[0]).save_pretrained(directory)


parser = create_parser(__doc__)
parser.add_argument("--models", nargs="+", default=MODELS)
parser.add_argument("--random-8b", metavar="DIRECTORY", help="Time random weights, saved here.")
parser.add_argument("--sets", nargs="+", choices=["official", "core"], default=["official", "core"])
parser.add_argument("--rows", nargs="*", choices=ROWS, default=["logprob", "generate", "five-shot"])
parser.add_argument("--limit", type=int, default=100, help="Questions in each row.")
parser.add_argument("--five-shot-limit", type=int, help="By default, --limit.")
parser.add_argument("--max-tokens", type=int, default=64)
parser.add_argument("--peer-dtypes", nargs="*", help="By default, the one that cseval chose.")
parser.add_argument("--logprob-batches", type=int, nargs="*", default=[2, 4, 8])
parser.add_argument("--five-shot-batches", type=int, nargs="*", default=[1, 2])
parser.add_argument("--generate-batches", type=int, nargs="*", default=[8, 16, 32])
arguments = parser.parse_args()

if arguments.random_8b:
    import multiprocessing

    # In another process, which gives the GPU's memory back.
    process = multiprocessing.get_context("fork").Process(
        target=save_random_8b, args=[arguments.random_8b]
    )
    process.start()
    process.join()
    arguments.models = [str(Path(arguments.random_8b).resolve())]
for model_name, set_name, row_name in product(arguments.models, arguments.sets, arguments.rows):
    limit = (row_name == "five-shot" and arguments.five_shot_limit) or arguments.limit
    print(f"{model_name}, {limit} of {set_name}, {row_name}", flush=True)
    with tempfile.TemporaryDirectory() as prompt_directory:
        write_prompts(
            arguments.data if set_name == "official" else set_name, limit, Path(prompt_directory)
        )
        time_row(model_name, row_name, Path(prompt_directory))
