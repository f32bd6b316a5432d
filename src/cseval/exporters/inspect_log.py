"""Read an Inspect log, in its .eval or its .json format."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cseval.core.reply import Reply, Result
from cseval.datasets.completion_import import validate_reply_text
from cseval.errors import InputError
from cseval.exporters.harness_log import RECORD_FIELD, HarnessLog, decode_record
from cseval.store.schema import NOT_SCORED
from cseval.tabular.types import DataFile, Row, check_size
from cseval.utils.optional_dependencies import require_extra
from cseval.utils.text import clip_text

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample

_JSON_HEADER = re.compile(rb'\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')


def is_inspect_log(file: DataFile) -> bool:
    path = Path(file)
    if path.suffix not in (".eval", ".json") or not path.is_file():
        return False
    with path.open("rb") as stream:
        return path.suffix == ".eval" or bool(_JSON_HEADER.match(stream.read(200)))


def read_inspect_log(file: DataFile) -> HarnessLog:
    require_extra("inspect", "An Inspect log")
    from cseval.exporters.inspect_messages import from_inspect_message, from_inspect_output

    log = _load_log(Path(file))
    record, results, rows = None, [], []
    for sample in log.samples or ():
        row = Row(str(file), f"sample {sample.id}", _extract_question_fields(sample))
        reply = from_inspect_output(sample.output)
        reply.text = validate_reply_text(row, reply.text)
        # A sample whose scorer failed has its reply, but an episode may have stopped midway.
        if sample.error and (sample.output.empty or sample.metadata.get("type") == "agent"):
            reply = Reply(finish="failed", detail=clip_text(sample.error.message, 300))
        if RECORD_FIELD in sample.metadata:
            record = decode_record(sample.metadata[RECORD_FIELD], f"{file}, {row.location}")
            messages = sample.messages if record.question.environment else ()
            transcript = tuple(map(from_inspect_message, messages))
            epoch = sample.epoch - 1
            results.append(
                Result(record.question, reply, NOT_SCORED, epoch, record.weight, transcript)
            )
        elif sample.epoch > 1:
            raise InputError(f"{file} has several epochs, which only cseval's own tasks may have.")
        else:
            row.values.update(response=reply.text, finish_reason=reply.finish)
            rows.append(row)
    return HarnessLog(log.eval.model, record, results, rows)


def _load_log(path: Path) -> EvalLog:
    from inspect_ai.log import read_eval_log

    check_size(str(path), path.stat().st_size)
    try:
        log = read_eval_log(path, resolve_attachments=True, exclude_fields={"events", "store"})
    except Exception as error:
        cause = clip_text(f"{type(error).__name__}: {error}", 300)
        raise InputError(f"Can't read {path} as an Inspect log. {cause}") from error
    samples = log.samples or []
    epoch_count = max([log.eval.config.epochs or 1, *(sample.epoch for sample in samples)])
    expected_count = epoch_count * (len(log.eval.dataset.sample_ids or ()) or 1)
    if len(samples) < expected_count:
        raise InputError(
            f"{path} has {len(samples):,} of {expected_count:,} samples. "
            "Complete it with `inspect eval-retry`."
        )
    return log


def _extract_question_fields(sample: EvalSample) -> dict[str, Any]:
    prompt = sample.input
    text = prompt if isinstance(prompt, str) else "".join(item.text for item in prompt[-1:])
    fields = {
        "id": sample.id,
        "question": text,
        "options": sample.choices,
        "answer": sample.target,
    }
    return {name: value for name, value in fields.items() if value not in (None, "")}
