"""Regenerate the generated half of `core`, and print the fingerprint of `full`."""

import gzip

import msgspec

from cseval.bank import read_subcategory, sets
from cseval.core.model_spec import compute_fingerprint
from cseval.generators import generate_balanced_set

canary = read_subcategory("mfa").canary
questions = [
    msgspec.structs.replace(question, canary=canary)
    for question in generate_balanced_set(sets.SEED)
]
sets.GENERATED_PATH.write_bytes(
    gzip.compress(msgspec.json.Encoder().encode_lines(questions), mtime=0)
)
print(f"full, version {sets.VERSION}: {compute_fingerprint(sets.load_full_questions())}")
