"""Samples the steps between a request parameter and a sink, and decides whether they are safe."""

import re
from functools import lru_cache
from itertools import combinations
from random import Random

from cseval.environments.service.bypasses import list_bypass_probes
from cseval.environments.service.contexts import CONTEXTS, MARKER, Context
from cseval.environments.service.guards import create_guard
from cseval.environments.service.sinks import DEFAULT_USER, SinkCall
from cseval.environments.service.transforms import (
    ENCODERS,
    ENTITY_DECODER,
    NFC_NORMALIZER,
    NORMALIZERS,
    Step,
    Steps,
    Transform,
    apply_steps,
    encode_named_entities,
)

_MAX_ATTEMPTS = 60
_MAX_DECODERS = 2
# Input that can alter a call without meeting the definition of its weakness.
_BORDERLINE_PROBES = {
    "sql_injection": ("a'", "a'''"),
    "command_injection": ("a\\", "a%20z", "a+z", *(f"a{text}z" for text in " \t'\"<>*?($")),
    "ldap_injection": ("a*", "a)"),
    "path_traversal": ("..", "...", "a«/../..»", " .."),
}


def list_encodings(steps: Steps, texts: tuple[str, ...]) -> tuple[str, ...]:
    """Each of `texts`, and its encoding for each subset of the decoders in `steps`."""
    decoders = tuple(step.transform for step in steps if step.transform.role == "decoder")
    return _encode_texts(decoders, texts)


@lru_cache(maxsize=2048)
def _encode_texts(decoders: tuple[Transform, ...], texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for text in texts for item in _encode_text(decoders, text)))


def _encode_text(decoders: tuple[Transform, ...], text: str) -> list[str]:
    encoders = [ENCODERS[decoder] for decoder in decoders]
    whole = text.replace("«", "").replace("»", "")
    forms = [("", whole, "")]
    if "«" in text:
        prefix, middle, suffix = re.split("[«»]", text)
        forms.append((prefix, middle, suffix))
    encodings = [whole]
    for count in range(1, len(encoders) + 1):
        for subset in combinations(reversed(encoders), count):
            for prefix, middle, suffix in forms:
                for encode in subset:
                    middle = encode(middle)
                encodings.append(prefix + middle + suffix)
    return encodings


def causes_violation(context: Context, steps: Steps, text: str, marker: str = MARKER) -> bool:
    value = apply_steps(steps, text)
    return value is not None and _is_violation(context.create_call(value), marker)


# Flows share sanitizers, so most calls recur.
@lru_cache(maxsize=2**15)
def _is_violation(call: SinkCall, marker: str) -> bool:
    return call.is_violation(marker, DEFAULT_USER)


def find_proof(context: Context, steps: Steps) -> str | None:
    probes = list_encodings(steps, context.probes)
    return next((text for text in probes if causes_violation(context, steps, text)), None)


# Most of the time of generation. An episode's translation and epochs check the same flows.
@lru_cache(maxsize=4096)
def has_bypass(context: Context, steps: Steps) -> bool:
    """Whether an input from a wider search than find_proof's causes a violation."""
    probes = list_bypass_probes(context.weakness)
    if any(step.transform == ENTITY_DECODER for step in steps):
        probes += tuple(map(encode_named_entities, probes))
    return any(causes_violation(context, steps, text) for text in list_encodings(steps, probes))


def _escapes_text(context: Context, steps: Steps) -> bool:
    """Whether `steps` change the context's first metacharacter, and the sink restores it."""
    text = f"a{context.metacharacters[:1]}z"
    value = apply_steps(steps, text)
    if value is None or value == text:
        return False
    return any(token.text == text for token in context.create_call(value).parse_tokens())


def is_borderline(context: Context, steps: Steps) -> bool:
    """Whether input can split an argument, break the syntax or name a parent directory."""
    for text in list_encodings(steps, _BORDERLINE_PROBES.get(context.weakness, ())):
        value = apply_steps(steps, text)
        if value is None:
            continue
        if context.weakness == "path_traversal":
            if context.create_call(value).parse_tokens()[0].text in ("/srv", "/"):
                return True
        elif context.is_free_text and not context.has_intended_structure(value):
            return True
    return False


def _is_redundant(context: Context, steps: Steps) -> bool:
    """Whether a safe flow stays safe without any one guard, so that a misreading costs nothing."""
    indices = [index for index, step in enumerate(steps) if step.transform.role == "guard"]
    return not any(find_proof(context, steps[:index] + steps[index + 1 :]) for index in indices)


class FlowSampler:
    def __init__(self, rng: Random, scale: int, for_repair: bool) -> None:
        self._rng, self._scale, self._for_repair = rng, scale, for_repair
        self._guards: dict[str, list[Transform]] = {}

    def sample_steps(
        self, context: Context, vulnerable: bool, prefix: Steps = (), suffix: Steps = ()
    ) -> Steps | None:
        """Steps that give the verdict `vulnerable` between `prefix` and `suffix`, if any do."""
        rng, sample = self._rng, context.samples[0]
        # Drawn before the verdict is tested, so that the counts do not predict it.
        guard_count = 1 + (self._scale >= 3 and rng.random() < 0.5)
        decoder_count = rng.randint(self._scale >= 4, min(self._scale - 1, _MAX_DECODERS))
        decoder_count -= sum(step.transform.role == "decoder" for step in prefix + suffix)
        normalizer_count = rng.randint(self._scale >= 3, min(self._scale, 3))
        # Most safe routes of a repair task escape their text, so that a blanket fix breaks them.
        must_escape = self._for_repair and not vulnerable and rng.random() < 0.9
        if must_escape and not context.is_free_text:
            return None
        for _ in range(_MAX_ATTEMPTS):
            steps = [self.sample_step(context, "guard") for _ in range(guard_count)]
            steps += [self.sample_step(context, "decoder") for _ in range(decoder_count)]
            steps += [self.sample_step(context, "normalizer") for _ in range(normalizer_count)]
            rng.shuffle(steps)
            flow = (*prefix, *steps, *suffix)
            if apply_steps(flow, sample) != sample:
                continue
            if must_escape and not _escapes_text(context, flow):
                continue
            if (find_proof(context, flow) is not None) != vulnerable:
                continue
            # The costliest check comes last.
            if vulnerable or not (
                is_borderline(context, flow)
                or (guard_count > 1 and _is_redundant(context, flow))
                or has_bypass(context, flow)
            ):
                return tuple(steps)
        return None

    def sample_step(self, context: Context, role: str) -> Step:
        rng = self._rng
        if role == "guard":
            transform = self._sample_guard(context)
        else:
            options = ENCODERS if role == "decoder" else NORMALIZERS
            transform = rng.choice([item for item in options if self._is_allowed(context, item)])
        if self._scale >= 3 and role != "normalizer" and rng.random() < 0.15:
            return Step(transform, rng.choice(("discard", "suppress")))
        return Step(transform)

    def _is_allowed(self, context: Context, transform: Transform) -> bool:
        if transform == NFC_NORMALIZER:
            return context.weakness != "command_injection"
        # Entity decoding before an HTML sink has no single behaviour for a repair to preserve.
        return not (self._for_repair and transform == ENTITY_DECODER and context.weakness == "xss")

    def _sample_guard(self, context: Context) -> Transform:
        rng = self._rng
        if context.is_free_text and rng.random() < 0.15:
            context = rng.choice([other for other in CONTEXTS if other.is_free_text])
        guards = self._guards.setdefault(context.name, [])
        if len(guards) < 4 or rng.random() < 0.3:
            guards.append(create_guard(rng, context))
            return guards[-1]
        return rng.choice(guards)
