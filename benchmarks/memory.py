"""Peak memory of a run of `core` with long thinking, and of reading ten such runs."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from measure import CSEVAL, time_command
from servers import start_scripted_server

sys.path.append(str(Path(__file__).parents[1]))

from tests.support.mock_server import create_completion

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kilobytes", type=int, default=50, help="Thinking size per reply.")
parser.add_argument("--runs", type=int, default=10)
arguments = parser.parse_args()

thinking = ("Let me check option B again… " * 40 * arguments.kilobytes)[
    : 1000 * arguments.kilobytes
]
responses = {
    "in its own field": create_completion("Answer: B", reasoning_content=thinking),
    "in the text": create_completion(f"<think>{thinking}</think>Answer: B"),
}
for description, response in responses.items():
    with tempfile.TemporaryDirectory() as temporary_directory:
        runs = [Path(temporary_directory, f"run-{index}") for index in range(arguments.runs)]
        with start_scripted_server(lambda call, response=response: response) as url:
            timing = time_command(CSEVAL, "run", "openai:m", "--base-url", url, "--out", runs[0])
        print(f"Thinking {description}\n  run: {timing}", flush=True)
        for copy in runs[1:]:
            shutil.copytree(runs[0], copy)
        print(f"  table: {time_command(CSEVAL, 'table', *runs, '-o', 'table.csv')}", flush=True)
        print(f"  compare: {time_command(CSEVAL, 'compare', *runs[:2])}", flush=True)
