"""A mock author model that parses a prompt and returns a valid draft."""

import json
import random
import re

from cseval.authoring.records import Decision
from cseval.authoring.workspace import open_workspace

# The key of every choice has this word, so a test can tell that it followed its option.
CORRECT_MARKER = "sound"


def generate_phrase(rng, length, chinese=False):
    if chinese:
        return "".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(2 * length))
    return " ".join(f"w{rng.randrange(10**5)}" for _ in range(length))


def generate_draft_fields(prompt, salt=""):
    """The fields that the prompt asks for. As with real models, the first option is the key."""
    rng, chinese = random.Random(prompt + salt), "只输出" in prompt
    if '"points"' in prompt:
        return {"points": [f"point {generate_phrase(rng, 2)}" for _ in range(5)]}
    field_instructions = dict(re.findall(r'^- "(\w+)"[:：](.*)', prompt, re.M))
    source = re.search("<source>\n(.*)\n</source>", prompt, re.S)
    fields = {"question": generate_phrase(rng, 12, chinese) + "?", "topic": "secret-topic"}
    fields["explanation"] = "Option A is right, for a secret-reason."
    if "```" in prompt and not source:
        fields["question"] += f"\n```\n{generate_phrase(rng, 3)}\n```\n"
    if source:
        fields["quote"] = source[1].splitlines()[-1] if "Answer:" not in prompt else source[1]
    if "subcategory" in field_instructions:
        fields["subcategory"] = field_instructions["subcategory"].split(", ")[-1]
    if "options" in field_instructions:
        correct_count = 2 if re.search("list|列表", field_instructions["answer"]) else 1
        markers = [CORRECT_MARKER] * correct_count + ["faulty"] * (4 - correct_count)
        texts = [f"{marker} {generate_phrase(rng, 3, chinese)}" for marker in markers]
        fields["options"] = dict(zip("ABCD", texts, strict=True))
        fields["answer"] = ["A", "B"] if correct_count == 2 else "A"
    elif "true" in field_instructions["answer"]:
        fields["answer"] = True
    elif re.search("object|对象", field_instructions["answer"]):
        fields["question"] += " The host is `db7`."
        fields["answer"] = {"host": "db7"}
    else:
        fields["answer"] = "A secret-reference."
    return fields


def write_draft(call):
    return json.dumps(generate_draft_fields(call.prompt), ensure_ascii=False)


def solve_draft(call):
    """Correctly answers a question from `generate_draft_fields`."""
    letters = re.findall(rf"^([A-D])\. {CORRECT_MARKER}", call.prompt, re.M)
    if letters:
        return "Answer: " + ", ".join(letters)
    return "host: db7" if "host: ..." in call.prompt else "True"


def read_standings(workspace="workspace"):
    with open_workspace(workspace) as store:
        return store.read_standings()


def add_decision(draft, action="accept", who="first", **fields):
    with open_workspace() as store:
        current = store.read_standing(draft)
        decision = Decision(draft=draft, action=action, who=who, seen=current.wording, **fields)
        return store.add_decision(decision, len(current.decisions))


def accept_all(who="first"):
    for standing in read_standings():
        if standing.state in ("pending", "accepted"):
            add_decision(standing.draft.id, who=who)
