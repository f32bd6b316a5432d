"""Replays the logged calls of the company's tools from their source."""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from unittest.mock import patch

from cseval.environments.company.automation.interpreter import Interpreter
from tests.support.agents.company_schema import ID_MODULUS

FILES_QUERY = "SELECT path, revision, unixepoch(time) FROM repository_files ORDER BY 3, 1"
# The uploads, tool calls and jobs in each directory on which a tool was called.
COMMANDS_QUERY = """SELECT id, command FROM operations WHERE verb = 'python3'
    OR verb IN ('cp', 'bash') AND rtrim(dst, replace(dst, '/', '')) IN (
      SELECT (argv ->> 2) || '/' FROM operations WHERE verb = 'python3') ORDER BY id"""


def read_revisions(session, revisions):
    """The path, time and content for each row of FILES_QUERY."""
    pending = [f"{path}@{revision}" for path, revision, _ in revisions]
    contents = []
    while pending:
        output = session.call_tool("read_files", paths=pending[:100])
        output, _, remainder = output.partition("\n[Not shown: ")
        _, *sections = re.split(r"(?m)^==> (.+) <==\n", output)
        texts = sections[1::2]
        if remainder and sections[-2].partition(":")[0] == remainder.partition(":")[0]:
            texts.pop()  # it was cut off
        assert texts, output
        contents += texts
        del pending[: len(texts)]
    return [(path, time, text) for (path, _, time), text in zip(revisions, contents, strict=True)]


def find_deployment_writers(files, commands):
    """The id of each job with the id of the upload that it ran, from the two queries' rows."""
    sources, interpreters = {}, {}
    for path, time, content in files:
        if int(time) not in interpreters:
            sources = dict(sources)
            interpreters[int(time)] = Interpreter(sources)
        sources[path] = content
    directories = defaultdict(dict)
    for event_id, command in commands:
        verb, *argv = command.split()
        path = PurePosixPath(argv[-1])
        if verb == "cp":
            directories[str(path.parent)][path.name] = event_id
        elif verb == "bash":
            yield int(event_id), int(directories[str(path.parent)][path.name])
        else:
            revision_time = max(t for t in interpreters if t <= int(event_id) // ID_MODULUS)
            interpreter, name = interpreters[revision_time], PurePosixPath(argv[0]).stem
            with patch("sys.argv", argv):
                arguments = interpreter.import_module(name).parse_arguments()
            directory = arguments.directory
            directories[directory] = interpreter.run_tool(name, arguments, directories[directory])
