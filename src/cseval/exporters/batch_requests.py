"""Write the requests in OpenAI's Batch format, which vLLM also runs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

import msgspec

from cseval.core import limits
from cseval.core.messages import Message
from cseval.core.model_spec import ModelSpec, to_model_spec
from cseval.core.prompt_templates import render_prompt
from cseval.datasets import Data, list_source_paths, load_questions
from cseval.datasets.select import Selection, select_sample
from cseval.errors import InputError
from cseval.exporters.batch_results import compute_custom_id
from cseval.providers.endpoint import Endpoint
from cseval.providers.openai import OpenAI
from cseval.solvers.few_shot import FewShotSampler
from cseval.tasks.registry import load_task, resolve_task
from cseval.utils.files import reject_input_overwrite, write_file


def write_batch(
    model: str | ModelSpec,
    sets: Sequence[Data],
    file: str | PathLike[str],
    *,
    few_shot: int = 0,
    few_shot_data: Data | None = None,
    **selection: Unpack[Selection],
) -> int:
    """Write a request for each question of these data sets, and return how many there are."""
    spec = to_model_spec(model)
    if spec.provider != "openai":
        raise InputError(f"A batch file takes openai:NAME, for vLLM too, not {spec.name}.")
    if spec.extra.get("stream"):
        raise InputError("A batch can't stream. Take stream out of --extra.")
    sets = [sets] if isinstance(sets, str | PathLike) else sets
    if few_shot < (few_shot_data is not None):
        raise InputError(f"few_shot must be at least 1 to use examples, not {few_shot}.")
    reject_input_overwrite(file, *sets, few_shot_data)
    # Nothing is sent. The address only gives the request the form that OpenAI asks for.
    endpoint = Endpoint("https://api.openai.com/v1", key_env="", proxy=None)
    seed = selection.get("seed", 0)
    pool = few_shot_data is not None and load_questions(resolve_task(few_shot_data).dataset(seed))
    requests: dict[str, object] = {}
    for task in (load_task(data, selection) for data in sets):
        chat_api = OpenAI(msgspec.structs.replace(spec, **task.select_settings(spec)), endpoint)
        questions = load_questions(task.dataset(seed))
        if task.solver or any(question.environment for question in questions):
            raise InputError(f"A batch takes single-turn questions, unlike those of {task.name}.")
        sampler = FewShotSampler(pool or questions, few_shot, seed) if few_shot else None
        for question in select_sample(questions, **selection):
            examples = sampler.create_messages(question) if sampler else []
            messages = [*examples, Message("user", render_prompt(question))]
            requests[compute_custom_id(question, few_shot)] = chat_api.build_request_body(messages)
    content = msgspec.json.Encoder().encode_lines(
        {"custom_id": name, "method": "POST", "url": chat_api.url.path, "body": body}
        for name, body in requests.items()
    )
    if len(requests) > limits.BATCH_REQUESTS or len(content) > limits.BATCH_BYTES:
        raise InputError(
            f"{len(requests):,} requests of {len(content) / 1e6:.0f} MB are past a batch's limit "
            f"of {limits.BATCH_REQUESTS:,} and {limits.BATCH_BYTES / 1e6:.0f} MB. Split them by "
            "--data, --language or --category. The result files can be joined."
        )
    write_file(Path(file), content, sources=list_source_paths(*sets, few_shot_data))
    return len(requests)
