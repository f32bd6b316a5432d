"""Bring stored and imported replies into a run, and score them against its current keys."""

from msgspec.structs import replace

from cseval.core.progress import Observer
from cseval.core.question import Question
from cseval.core.reply import INCOMPLETE_STATUSES, Result, Verdict
from cseval.engine.plan import Plan
from cseval.scorers.bundled import apply_target
from cseval.scorers.protocol import ScorerChain
from cseval.scorers.rule_based import compare_to_target
from cseval.store.schema import create_pending_result
from cseval.store.writer import RunWriter
from cseval.utils.text import summarize_ids


async def restore_attempts(
    plan: Plan, writer: RunWriter, scorers: ScorerChain, observer: Observer
) -> list[Result]:
    """A result without text for each attempt. The store gets them all in one transaction."""
    metadata, attempts = plan.metadata, plan.list_attempts()
    imported = {(result.question.id, result.epoch): result for result in plan.imported}
    stored = writer.read_metadata()
    if stored and writer.has_replies():
        metadata.started, metadata.seconds = stored.started, stored.seconds
        metadata.used, metadata.graders = stored.used, stored.graders
        metadata.reused, metadata.price = (
            metadata.reused or stored.reused,
            metadata.price or stored.price,
        )
        metadata.spend = stored.spend
        metadata.price_sources = stored.price_sources | metadata.price_sources
        earlier_results = writer.iterate_results(with_text=True)
    else:
        stored = None
        writer.reset()
        earlier_results = (create_pending_result(q, epoch=epoch) for q, epoch in attempts)
    results, changed_ids = [], []
    for attempt_id, earlier in enumerate(earlier_results):
        # --scale auto stores attempts beyond the planned ones.
        question = attempts[attempt_id][0] if attempt_id < len(attempts) else earlier.question
        is_imported = earlier.reply.finish == "failed" and (question.id, earlier.epoch) in imported
        if is_imported:
            earlier = imported[question.id, earlier.epoch]
        result = replace(earlier, question=question, weight=plan.weights.get(question.id, 1.0))
        if earlier.verdict.status != "failed":
            result.verdict = await _rescore_result(question, earlier, scorers)
        if question == earlier.question and earlier.verdict.status not in (
            *INCOMPLETE_STATUSES,
            result.verdict.status,
        ):
            changed_ids.append(question.id)
        results.append(writer.save_attempt(attempt_id, result, with_text=is_imported))
    if changed_ids:
        description = "Replies marked differently from before, by newer rules or a damaged store"
        metadata.warnings.append(summarize_ids(description, changed_ids))
    metadata.attempt_count = len(results)
    writer.save_metadata(metadata)
    writer.enable_wal()
    writer.flush()
    if stored and not metadata.settings.get("external"):
        answered = sum(result.reply.finish != "failed" for result in results)
        observer.notice(
            f"Resuming {writer.directory}: {answered:,} of {len(results):,} are answered."
        )
    if metadata.reused:
        observer.notice(f"Unchanged questions keep their replies from {metadata.reused}.")
    return results


async def _rescore_result(question: Question, earlier: Result, scorers: ScorerChain) -> Verdict:
    """Verdicts of a judge or an extractor were paid for, so they are kept where they still hold."""
    verdict = earlier.verdict
    if verdict.grader and earlier.question.type == question.type:
        if earlier.question.answer == question.answer:
            return verdict
        if question.type != "subjective":
            # The extractor never saw the key, so its answer is compared to the new one.
            if verdict.extracted is None:
                return verdict
            return replace(verdict, status=compare_to_target(question, verdict.extracted)[0])
    return await score_without_graders(question, earlier, scorers)


async def score_without_graders(
    question: Question, earlier: Result, scorers: ScorerChain
) -> Verdict:
    """The verdict of the task's own scorers on a stored reply."""
    if earlier.verdict.episode:
        # An environment's version fixes its scoring, so the episode need not be replayed.
        return apply_target(question, earlier.verdict)
    return await scorers.score_reply(question, earlier.reply, earlier.transcript)
