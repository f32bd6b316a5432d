"""`constant:TEXT` is a model that replies TEXT to everything: a baseline."""

from collections.abc import Sequence

from cseval import Message, ModelSpec, ObjectModel, ToolSpec


class ConstantModel:
    def __init__(self, text: str) -> None:
        self.text = text
        # Everything that can change a reply. A run resumes only under the same identity.
        self.identity = {"text": text}

    async def generate(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> str:
        return self.text


def create_model(spec: ModelSpec, *, seed: int, key_env: str) -> ObjectModel:
    return ObjectModel(ConstantModel(spec.model_id))
