"""Encrypt, flip and decrypt with real AES. A change that differs between keys is garbling."""

import re
from functools import cache
from random import Random

from cryptography.hazmat.decrepit.ciphers.modes import CFB, CFB8, OFB
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.support.generated_questions import extract_code_blocks, generate_instances

MODES = {"CBC": modes.CBC, "CTR": modes.CTR, "CFB128": CFB, "CFB8": CFB8, "OFB": OFB}


def create_cipher(mode, key, iv):
    return Cipher(algorithms.AES(key), MODES[mode](iv) if iv else modes.ECB())


def decrypt_corrupted_record(formats, size, flips, rng):
    """A record of zeros after the damage, which is the change to any record."""
    data, layers = bytes(size), []
    for line in formats:
        header = sum(map(int, re.findall(r"header\[(\d+)", line)))
        mode, key = re.search(r"AES-(\w+)", line)[1], rng.randbytes(16)
        iv = rng.randbytes(16 * ("IV[16]" in line))
        padded = data + bytes(-len(data) % 16 * (mode == "CBC"))
        layers.append((mode, key, header, header + len(iv), len(data)))
        data = bytes(header) + iv + create_cipher(mode, key, iv).encryptor().update(padded)
    data = bytearray(data)
    for offset in flips:
        data[offset] ^= 1
    for mode, key, header, start, length in reversed(layers):
        data = (
            create_cipher(mode, key, bytes(data[header:start]))
            .decryptor()
            .update(data[start:])[:length]
        )
    return data


@cache
def find_changed_fields(struct, formats, flips):
    fields = [(name, int(size)) for name, size in re.findall(r"(\w+)\[(\d+)\]", struct)]
    rng, total = Random(0), sum(size for _, size in fields)
    trials = [decrypt_corrupted_record(formats, total, flips, rng) for _ in range(4)]
    changes, start = {"garbled": [], "flipped": []}, 0
    for name, size in fields:
        seen = {trial[start : start + size] for trial in trials}
        if seen != {bytes(size)}:
            changes["garbled" if len(seen) > 1 else "flipped"].append(name)
        start += size
    return {kind: names or ["none"] for kind, names in changes.items()}


def test_targets_match_reference_solver():
    for question in generate_instances("ciphertext-damage"):
        ((struct, *formats),) = extract_code_blocks(question)
        flips = re.search(r"(?:offsets|偏移为) (\d+(?:, \d+)*)", question.question)[1].split(", ")
        assert (
            find_changed_fields(struct, tuple(formats), tuple(map(int, flips))) == question.answer
        )
