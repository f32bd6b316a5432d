"""Print generated questions, their generation time and their prompt token counts.

python scripts/show_generated.py firewall-verdict
"""

import sys
import time

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from cseval.core.prompt_templates import render_prompt
from cseval.generators import generate, load_bundled_generators

# The least efficient tokenizer in use: one token per digit, 2-3 per Chinese character.
TOKENIZER = Tokenizer.from_file(
    hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
)

for name in sys.argv[1:] or load_bundled_generators():
    generate(0, 3, [name])
    start_time = time.process_time()
    questions = generate(1, 90, [name])
    milliseconds = (time.process_time() - start_time) / 90 * 1000
    for question in questions[:6] if sys.argv[1:] else ():
        lines = render_prompt(question).split("\n")
        print(*(lines if len(lines) < 60 else [*lines[:30], "[...]", *lines[-15:]]), sep="\n")
        print(
            f">>> {question.difficulty}: {str(question.answer)[:300]}\n>>> {question.explanation}\n"
        )
    token_counts = [len(TOKENIZER.encode(render_prompt(question))) for question in questions]
    means = [
        round((sum(token_counts[2 * n :: 6]) + sum(token_counts[2 * n + 1 :: 6])) / 60)
        for n in range(3)
    ]
    print(f"{name}: {milliseconds:.2f} ms a pair; mean tokens {means}, most {max(token_counts)}")
