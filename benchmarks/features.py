"""Time the commands, calls and routes that timings.py does not cover. Prints Markdown.

Each cell is wall time, CPU time and peak memory, for a small input, a usual one and about ten
times the usual. A command or call is one whole process, measured once. A route is a mean over
requests, with the server's CPU time and peak memory. Models are scripts on loopback. Linux only.
"""

import argparse
import compileall
import json
import re
import shlex
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir
from itertools import cycle
from pathlib import Path
from random import Random
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import inputs
from measure import CSEVAL, Timing, time_command
from msgspec.structs import replace
from servers import start_cseval_server, start_scripted_server
from timing_table import format_table, read_cpu_seconds, read_peak_megabytes

import cseval
from cseval.authoring.records import Draft
from cseval.authoring.workspace import open_workspace
from tests.support.cve_records import build_record, sample_product
from tests.support.port_agent import create_tool_reply

QUERY = {"sql": "SELECT * FROM sqlite_master LIMIT 10"}
READING_CALLS = {"query": QUERY, "read_files": {"paths": ["app"]}, "search": {"pattern": "."}}
MCP_CLIENT = """
import asyncio, mcp
async def call_tools(command, call, count):
    server = mcp.StdioServerParameters(command=command, args=["mcp", "run"], env=dict(os.environ))
    async with mcp.Client(server) as client:
        for _ in range(count):
            assert not (await client.call_tool("call_tool", call)).is_error
"""


class Table:
    """Timings by row. A row that `pattern` does not match is skipped, unless it is required."""

    def __init__(self, pattern):
        self._pattern, self.rows = pattern, defaultdict(list)

    def time_command(self, name, arguments, *, required=False):
        command = shlex.split(f"{name.partition(',')[0]} {arguments}")
        self._time_process(name, [CSEVAL, *command], required)

    def time_call(self, name, code, *, required=False):
        self._time_process(name, [sys.executable, "-c", f"import cseval, os\n{code}"], required)

    def time_route(self, name, server, requests):
        if re.search(self._pattern, name):
            start_time, start_cpu = time.perf_counter(), read_cpu_seconds(server.pid)
            for request in requests:
                fetch_body(request)
            seconds, cpu = (
                time.perf_counter() - start_time,
                read_cpu_seconds(server.pid) - start_cpu,
            )
            megabytes, count = read_peak_megabytes(server.pid), len(requests)
            self.rows[name].append(Timing(seconds / count, megabytes, cpu / count, ""))

    def _time_process(self, name, command, required):
        if required or re.search(self._pattern, name):
            self.rows[name].append(time_command(*command, cwd=Path.cwd()))


def fetch_body(request):
    with urlopen(request) as response:
        return response.read()


def reply_as_agent(call):
    """Five reading calls, and then an empty submission."""
    tools = {tool["function"]["name"]: tool["function"] for tool in call.body["tools"]}
    if len(call.body["messages"]) < 11:
        return create_tool_reply(next(item for item in READING_CALLS.items() if item[0] in tools))
    fields = tools["submit"]["parameters"].get("properties", {})
    return create_tool_reply(("submit", {name: [] for name in fields}))


def time_scales(table, seed, scale):
    """`run` has one episode of each environment. The other rows have one of `hunting`."""
    selection = f"--data agent --seed {seed} --scale {scale} --language en"
    with start_scripted_server(reply_as_agent) as url:
        flags = f"openai:m --base-url {url} --price 1,4 {selection} --limit 6"
        table.time_command("run --dry-run", flags)
        table.time_command("run", flags)
    flags = f"{selection} --environment hunting --limit 1 --out run"
    table.time_command("episode start", flags, required=True)
    [episode] = cseval.EpisodeRun("run").ids
    table.time_command("episode show", f"run {episode}")
    for name in ("episode call, first", "episode call, later"):
        table.time_command(name, f"run {episode} query '{json.dumps(QUERY)}'")
    call = {"id": episode, "tool": "query", "arguments": QUERY}
    code = f"{MCP_CLIENT}asyncio.run(call_tools({CSEVAL!r}, {call}, {10 * scale}))"
    table.time_call("mcp, with its client and 10 calls for each scale", code)
    table.time_command("episode finish", "run")


def time_tool_calls(table, seed, count):
    """100 calls to an episode, all in one run."""
    options = {"environments": ["triage"], "scale": 4, "limit": -(-count // 100), "seed": seed}
    episode = cseval.start_episodes(out="run", **options).ids[0]
    code = f"""run = cseval.EpisodeRun('run')
for index in range({count}): run.call_tool(run.ids[index // 100], 'query', {json.dumps(QUERY)!r})"""
    table.time_call("EpisodeRun.call_tool", code, required=True)
    table.time_command("episode show, afterwards", f"run {episode}")


def time_episodes(table, seed, count):
    with start_scripted_server(reply_as_agent) as url:
        flags = f"--data agent --seed {seed} --limit {min(count, 120)} --epochs {-(-count // 120)}"
        table.time_command("run", f"openai:m --base-url {url} {flags} --out run", required=True)
    table.time_command("report", "run -o report.html")
    table.time_command("export", "run --format jsonl -o rows.jsonl")
    table.time_command("compare", "run run")


def time_incident(table, seed, row_count):
    rng = Random(seed)
    Path("incident/logs").mkdir(parents=True)
    questions = (f"Who signed in from 192.0.2.{index}?,user{index}\n" for index in range(10))
    Path("incident/questions.csv").write_text("question,answer\n" + "".join(questions))
    rows = (
        f"{i},user{rng.randrange(999)},192.0.2.{i % 256},{rng.random()}\n" for i in range(row_count)
    )
    Path("incident/logs/sign_ins.csv").write_text("time,user,address,risk\n" + "".join(rows))
    with start_scripted_server(reply_as_agent) as url:
        table.time_command("run", f"openai:m --base-url {url} --data incident")


def time_questions(table, seed, count):
    questions = [q for q in inputs.create_questions(count, seed) if q.type != "subjective"]
    cseval.export_questions(questions, "set.jsonl")
    inputs.write_rows(
        Path("replies.jsonl"), "response", inputs.generate_replies(questions, 0.7, seed)
    )
    with start_scripted_server(lambda _: "Answer: B") as url:
        flags = f"--base-url {url} --data set.jsonl --price 1,4"
        table.time_command("run --dry-run", f"openai:m {flags}")
        table.time_command("run --few-shot 5", f"openai:m {flags} --few-shot-data foundation")
        Path("models.toml").write_text("".join(f'[[models]]\nname = "openai:{n}"\n' for n in "ab"))
        flags += f" --limit {count // 4} --epochs 2 --max-cost 1000 --log-to tensorboard"
        table.time_command("run --config models.toml, a quarter, 2 models, 2 epochs", flags)
    table.time_command("score", "replies.jsonl --data set.jsonl --out run", required=True)
    table.time_command("report --summary", "run -o summary.html")
    table.time_command("table --by data", "run -o table.md")
    table.time_command("data overlap, against the set", "models.toml --against set.jsonl")
    code = """import json
replies = (json.loads(line)['response'] for line in open('replies.jsonl'))
for question, text in zip(cseval.load_questions('set.jsonl'), replies):
    cseval.render_prompt(question), cseval.score_response(question, text)"""
    table.time_call("score_response, and `render_prompt`", code)
    code = f"""rows = cseval.generate_training_rows({count}, seed={seed})
cseval.compute_rewards(['Answer: B'] * {count}, [row['cseval_question'] for row in rows])"""
    table.time_call("compute_rewards, and `generate_training_rows`", code)
    table.time_call("write_lm_eval_tasks", "cseval.write_lm_eval_tasks('tasks', ['set.jsonl'])")


def time_inspect(table, seed, count):
    code = f"""import inspect_ai
from inspect_ai.model import ModelOutput, ModelUsage, get_model
output = ModelOutput.from_content('m', 'Answer: B')
output.usage = ModelUsage()  # or the mock model would download a tokenizer
model = get_model('mockllm/m', custom_outputs=lambda *_: output)
inspect_ai.eval('cseval/core', model, task_args=dict(limit={count}, seed={seed}), display='none')"""
    table.time_call("inspect_ai.eval", code, required=True)
    table.time_command("score, its log", str(next(Path("logs").glob("*.eval"))))


def time_corpus(table, seed, count):
    """Documents of 3,000 characters, and CVE records that each give three kinds of question."""
    rng = Random(seed)
    text = " ".join(q.question for q in cseval.load_questions("foundation"))
    text = " ".join(rng.choices(text.split(), k=200_000))
    references = [{"url": f"https://example.com/advisories/{index}"} for index in range(25)]
    Path("cves").mkdir()
    with Path("corpus.jsonl").open("w") as corpus:
        for number in range(1, count + 1):
            start = rng.randrange(len(text) - 3000)
            print(json.dumps({"text": text[start : start + 3000]}), file=corpus)
            product = sample_product(rng) | {"product": f"Widget {number}"}
            record = build_record(
                number, affected=[product], references=references, adp=[{"affected": [product]}]
            )
            Path(f"cves/CVE-2099-{number:04}.json").write_text(json.dumps(record))
    table.time_command("data overlap", "corpus.jsonl --against core -o clean.jsonl")
    table.time_command("generate --from-cve", "cves -o questions.jsonl")


def time_review(table, seed, count):
    pool = cycle(q for q in inputs.create_questions(min(count, 5000), seed) if q.type == "single")
    questions = [replace(next(pool), id=f"d{index}") for index in range(count)]
    with open_workspace(create=True) as workspace:
        workspace.add_drafts(
            {q.id: Draft(id=q.id, question=q, strategy="source") for q in questions}
        )
        hashes = [workspace.read_standing(q.id).wording for q in questions[:10]]
    with start_cseval_server("review", "--reviewer", "me") as (server, url):
        origin, _, token = url.partition("/?token=")
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}

        def create_request(path, **body):
            encoded = json.dumps(body | {"reviewer": "me"}).encode() if body else None
            return Request(origin + path, encoded, headers)

        searches, notes, edits = [], [], []
        for question, wording_hash in zip(questions, hashes, strict=False):
            searches.append(create_request(f"/drafts?{urlencode({'q': question.question[:20]})}"))
            notes.append(create_request("/notes", draft=question.id, text="Check the key."))
            edit = {name: getattr(question, name) for name in ("type", "options", "answer")}
            edit["question"] = f"Now, {question.question}"
            edits.append(
                create_request(
                    "/decisions", draft=question.id, seen=wording_hash, action="edit", edit=edit
                )
            )
        table.time_route("POST /decisions, a rewording right after the start", server, edits[:1])
        table.time_route("POST /decisions, a later rewording", server, edits[1:])
        table.time_route("GET /drafts", server, searches)
        table.time_route("POST /notes", server, notes)


def time_board(table, seed, count):
    """The set has 20 questions for each entry."""
    questions = inputs.sample_generated_questions(20 * count, seed)
    cseval.export_questions(questions, "set.jsonl")
    table.time_command("board add --holdout", "set.jsonl --name exam --public-keys", required=True)
    Path("model.json").write_text(
        json.dumps([{"question_id": q.id, "answer": "B"} for q in questions])
    )
    with cseval.Board() as board, start_cseval_server("serve") as (server, url):
        token = board.submitters.issue("Lab", count)
        client = cseval.BoardClient(url, token)
        entry = client.wait(client.submit("model.json"))
        inputs.fill_entries(board, "exam", count, Random(seed))
        url = url.rstrip("/")
        headers = {
            "Authorization": f"Bearer {token}",
            "Cookie": f"cseval-token-{url.rpartition(':')[2]}={token}",
        }
        requests = [
            Request(f"{url}/api/entries/{entry.id}/rename?name=a{i}", b"", headers)
            for i in range(10)
        ]
        table.time_route("POST /api/entries/{id}/rename", server, requests)
        requests = [
            Request(f"{url}/rename?id={entry.id}", b"name=b%d" % i, headers) for i in range(10)
        ]
        table.time_route("POST /rename, and the entry's page", server, requests)


# For each group of rows: its function, its column header and its sizes.
GROUPS = {
    "scales": (time_scales, "Scale {}", (1, 3, 6)),
    "calls": (time_tool_calls, "{:,} tool calls", (10, 100, 1000)),
    "episodes": (time_episodes, "{:,} episodes", (6, 24, 240)),
    "incident": (time_incident, "An incident of {:,} rows", (100, 20_000, 200_000)),
    "questions": (time_questions, "{:,} questions", (50, 800, 8000)),
    "inspect": (time_inspect, "{:,} samples", (2, 20, 200)),
    "corpus": (time_corpus, "{:,} documents or records", (20, 1000, 10_000)),
    "review": (time_review, "{:,} drafts", (50, 5000, 50_000)),
    "board": (time_board, "{:,} entries", (10, 100, 1000)),
}


def format_timing(timing):
    digits = 3 if timing.seconds < 0.1 else 2 if timing.seconds < 1 else 1
    return f"{timing.seconds:.{digits}f} / {timing.cpu:.{digits}f} / {timing.megabytes:,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="By default, all of them.")
    parser.add_argument("--rows", default="", help="A regular expression for the rows' names.")
    parser.add_argument("--seed", type=int, default=0, help="Seed of all inputs.")
    arguments = parser.parse_args()
    # As an installer would have, so that no command is timed compiling.
    compileall.compile_dir(cseval.__path__[0], quiet=1)
    for group in arguments.groups or GROUPS:
        (time_group, header, sizes), table = GROUPS[group], Table(arguments.rows)
        for size in sizes:
            with tempfile.TemporaryDirectory() as directory, chdir(directory):
                time_group(table, arguments.seed, size)
        rows = [
            [re.sub("^[^,]+", r"`\g<0>`", name), *map(format_timing, timings)]
            for name, timings in table.rows.items()
        ]
        headers = ["Wall s / CPU s / peak MB", *map(header.format, sizes)]
        print(format_table(headers, rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
