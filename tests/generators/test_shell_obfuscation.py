import os
import subprocess

from tests.support.generated_questions import extract_code_blocks, generate_instances


def test_targets_match_reference_solver(tmp_path):
    questions = generate_instances("shell-obfuscation")
    scripts = ["\n".join(extract_code_blocks(question)[0]) for question in questions]
    # Both languages show the same script, so each is run once.
    distinct = list(dict.fromkeys(scripts))
    shell = subprocess.run(
        ["sh"],
        input="\n".join(distinct),
        env={"PATH": os.defpath, "LC_ALL": "C"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert not shell.stderr
    printed = dict(zip(distinct, shell.stdout.splitlines(), strict=True))
    assert [printed[script] for script in scripts] == [question.answer for question in questions]
