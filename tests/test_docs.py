"""Run the examples in the manual and in --help, with stand-ins for what is on other machines."""

import re
import shlex
import shutil
from contextlib import ExitStack
from itertools import permutations
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import cseval
from cseval import cli
from cseval.web.server import BackgroundServer
from tests.support import docs_fixtures, mock_author
from tests.support.mock_server import MockServer

ROOT = Path(__file__).parents[1]
PAGES = {
    str(p.relative_to(ROOT)): p for p in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
TEXTS = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}
# Each Chinese page, and the English page that it translates.
TRANSLATIONS = {
    name: original
    for name in PAGES
    if (original := name.replace(".zh.", ".").replace("/zh/", "/")) != name
}
CODE_BLOCK = re.compile(r"^```.*?^```", re.M | re.S)


def iterate_commands(command=cli.cseval, path="cseval"):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from iterate_commands(inner, f"{path} {name}")


def extract_examples(text):
    """Command lines and Python programs, in order."""
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S):
        if language == "sh":
            yield from re.findall(r"^(?:cseval|vllm) .*", block, re.M)
        elif "cseval." in block:
            yield block


@pytest.fixture(scope="module")
def documented_files(tmp_path_factory):
    server, directory = (
        MockServer(docs_fixtures.respond_in_any_role),
        tmp_path_factory.mktemp("documented_files"),
    )
    with pytest.MonkeyPatch.context() as patch:
        for name, dataset in docs_fixtures.create_datasets().items():
            patch.setitem(cseval.DATASETS, name, dataset)
        with pytest.MonkeyPatch.context() as inside:
            inside.chdir(directory)
            docs_fixtures.create_files(cseval.ModelSpec("openai:m", server.url))
        yield server, directory
    server.stop()


class ExampleRunner:
    """Runs a page's examples, and performs the manual steps between them."""

    def __init__(self, server, tiny, monkeypatch, cleanup):
        self.origin, self.names, self.monkeypatch = server.origin, {}, monkeypatch
        self.substitutions = {
            r"\s+#.*": "",
            r" \[--\S+ ([A-Z]+|zh\|en)\]": "",  # an optional flag with a placeholder
            r"\[(--.*?)\]": r"\1",
            r"(?<!')hf:\S+": f"hf:{tiny} --max-tokens 1",  # a quoted one is a glob
            r"vllm:\S+": "openai:m",  # tests/providers/test_vllm.py starts a substitute
            r"(--data agent .*--limit) 12": r"\1 2",
            r"(?<!:)\bMODEL\b": "openai:m",
            r"\bRUN\b": "runs/base",
        }
        self.cleanup, self.tiny = cleanup, tiny
        monkeypatch.setattr(BackgroundServer, "wait", lambda site: self._keep_site_open(site))
        for vendor, url in (("OPENAI", server.url), ("ANTHROPIC", server.origin)):
            monkeypatch.setenv(f"{vendor}_BASE_URL", url)
        monkeypatch.setenv("OLLAMA_HOST", server.origin)

    def _keep_site_open(self, site):
        self.substitutions["http://127.0.0.1:8000"] = self.cleanup.enter_context(site).url

    def run_example(self, example):
        example = example.replace("http://localhost:8000", self.origin)
        example = example.replace('"./base"', repr(str(self.tiny)))
        if "\n" in example:
            self.cleanup.close()  # the program may start a server of its own
            return exec(example, self.names)
        for pattern, replacement in self.substitutions.items():
            example = re.sub(pattern, replacement, example)
        program, *words = shlex.split(example)
        if program == "vllm":
            return docs_fixtures.run_batch()
        if "--out" in words:
            shutil.rmtree(words[words.index("--out") + 1], ignore_errors=True)
        if words[0] == "review" and not Path("workspace").exists():
            cseval.author("openai:m", ["runbooks"])
        done = CliRunner().invoke(cli.cseval, words + ["--port", "0"] * (words[0] == "serve"))
        assert done.exit_code == 0, f"{example}\n{done.output}{done.exception!r}"
        if words[0] == "review":
            mock_author.accept_all()
        if token := re.search(r"CSEVAL_TOKEN=(\S+)", done.output):
            self.monkeypatch.setenv("CSEVAL_TOKEN", token[1])
        if entry := re.search(r"entry\?id=(\w+)", done.output):
            self.substitutions[r"\bID\b"] = entry[1]
        if words[:2] == ["episode", "start"]:
            self.substitutions[r"\bEPISODE\b"] = done.output.split()[0]


@pytest.fixture
def example_runner(documented_files, monkeypatch):
    server, directory = documented_files
    shutil.copytree(directory, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("tiny"))
    Path("sft").mkdir()
    for step in (100, 200):
        Path(f"sft/checkpoint-{step}").symlink_to(directory / "tiny")
    with ExitStack() as cleanup:
        yield ExampleRunner(server, directory / "tiny", monkeypatch, cleanup)


@pytest.mark.parametrize(
    "name",
    [name for name in PAGES if name not in TRANSLATIONS and any(extract_examples(TEXTS[name]))],
)
def test_a_pages_examples_work(example_runner, name):
    for example in extract_examples(TEXTS[name]):
        example_runner.run_example(example)


def extract_structure(text):
    """The code blocks without comments, the heading levels and the number of table rows."""
    blocks = [re.sub(r" +# .*", "", block) for block in CODE_BLOCK.findall(text)]
    prose = CODE_BLOCK.sub("", text)
    return blocks, re.findall(r"^#+ ", prose, re.M), prose.count("\n|")


@pytest.mark.parametrize(("translation", "original"), TRANSLATIONS.items())
def test_translation_matches_original(translation, original):
    assert extract_structure(TEXTS[translation]) == extract_structure(TEXTS[original])
    for source, target in permutations([translation, original]):
        link = PAGES[target].relative_to(PAGES[source].parent, walk_up=True)
        assert f"]({link})" in TEXTS[source]


@pytest.mark.parametrize(("path", "command"), list(iterate_commands()))
def test_each_help_has_an_example_with_real_flags(path, command):
    lines = re.findall(r"^ +(cseval .*)", command.help.partition("Example:")[2], re.M)
    assert lines[-1].startswith(path)
    for line in lines:
        found, words = cli.cseval, shlex.split(line)[1:]
        while isinstance(found, click.Group):
            found = found.commands[words.pop(0)]
        found.make_context(path, words)


def test_the_manual_names_only_flags_that_exist():
    flags = {
        f for _, c in iterate_commands() for p in c.params for f in (*p.opts, *p.secondary_opts)
    }
    for script in ROOT.glob("scripts/*.py"):
        flags.update(re.findall(r'add_argument\(\s*"(--[a-z-]+)', script.read_text("utf-8")))
    for name, text in TEXTS.items():
        if name != "docs/figures.md":  # it has the benchmarks' flags
            assert set(re.findall(r"`(--[a-z-]+)", text)) <= {*flags, "--help"}, name


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", TEXTS[name]):
        file, _, anchor = target.partition("#")
        path = PAGES[name].parent / file if file else PAGES[name]
        assert path.is_file(), target
        if anchor:
            heads = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in heads]
