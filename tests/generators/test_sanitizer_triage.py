import re
from functools import cache

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


class Report(Exception):
    pass


class Block:
    def __init__(self, size):
        self.size, self.live = size, True

    def __setitem__(self, index, _):
        # An overflow of a freed block would make the report ambiguous.
        assert self.live or index < self.size
        if not self.live:
            raise Report("heap-use-after-free")
        if index >= self.size:
            raise Report("heap-buffer-overflow")


def free_block(block):
    if block is not None:
        if not block.live:
            raise Report("double-free")
        block.live = False


@cache
def compile_statement(statement):
    """The harness's C, which is nearly Python already."""
    statement = re.sub(r"^if \((.*?)\) ([^;]*;)$", r"if \1: \2", statement)
    return compile(statement.replace("&&", "and").replace("!", "not "), "harness", "exec")


def run_harness(source, data):
    cases = dict(re.findall(r"case '(.)': (.*) break;", source))
    scope = {"malloc": Block, "free": free_block, "NULL": None}
    for declaration in re.findall(r"\w = [^,;]+", source.partition("for (")[0]):
        exec(compile_statement(declaration), scope)
    try:
        for letter in data:
            exec(compile_statement(cases[letter]), scope)
    except Report as error:
        return str(error)
    return None


def test_targets_match_reference_solver():
    for question in generate_instances("sanitizer-triage"):
        source = "\n".join(extract_code_blocks(question)[0])
        (bug,) = re.findall(r"heap-[a-z-]+|double-free", question.question)
        assert (
            select_letters(question, lambda data: run_harness(source, data) == bug)
            == question.answer
        )
