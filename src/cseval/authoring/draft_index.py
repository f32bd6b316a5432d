"""An in-memory index of one reviewer's view of a workspace, for queues, filters and search."""

import re
import threading
from array import array
from collections import Counter
from itertools import chain
from operator import attrgetter
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from cseval.authoring.draft_status import Standing, find_retired_ids
from cseval.authoring.review_item import Queue, ReviewerView, get_reviewer_view, get_source_id
from cseval.authoring.text_search import find_candidate_indexes, normalize_text
from cseval.authoring.workspace import Workspace
from cseval.core.question import Difficulty, Language, Question, QuestionType
from cseval.core.taxonomy import CATEGORIES
from cseval.errors import InputError
from cseval.quality.near_duplicates import hash_bigrams, reaches_threshold
from cseval.utils.garbage_collection import disable_gc
from cseval.utils.text import clip_text

PAGE_SIZE = 50
MAX_QUERY_CHARS = 500
MAX_QUERY_TERMS = 32
_EXCERPT_CHARS = 160
_QUERY_TERM = re.compile(r'["“]([^"“”]+)["”]|(\S+)')
_FILTER_FIELDS = ("state", "category", "type", "language", "difficulty", "strategy")

# "hidden": accepted or rejected by others, and not yet decided by this reviewer.
ListedState = Literal["invalid", "pending", "accepted", "rejected", "disputed", "hidden", "retired"]
Flag = Literal["my_turn", "suspect_key", "disagreement", "edited", "noted"]


class DraftQuery(Struct, frozen=True, kw_only=True):
    """A draft must match every field that is set."""

    queue: Queue = "all"
    q: Annotated[str, Meta(max_length=MAX_QUERY_CHARS)] = ""
    state: ListedState | None = None
    category: str | None = None
    type: QuestionType | None = None
    language: Language | None = None
    difficulty: Difficulty | None = None
    strategy: str | None = None
    flag: Flag | None = None
    page: Annotated[int, Meta(ge=1)] = 1
    # `list_queues` keeps this draft in `queue` even if it does not match, to preserve its index.
    draft: str | None = None


class DraftRow(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    source_id: str | None
    excerpt: str
    state: ListedState
    category: str | None
    type: QuestionType
    language: Language
    difficulty: Difficulty | None
    strategy: str
    flags: tuple[Flag, ...]
    waiting_for: tuple[str, ...]


class DraftPage(Struct, frozen=True, kw_only=True):
    rows: list[DraftRow]
    page: int
    # The number of matches in each queue.
    counts: dict[Queue, int]


class _Entry(Struct, gc=False):
    row: DraftRow
    queues: tuple[Queue, ...]
    # Normalized: the stem with the options, and all else that a search covers.
    question_text: str
    other_text: str
    search_ids: tuple[str, ...]
    priority: int
    decided_at: str
    stem: str
    options: tuple[str, ...]
    bigrams: array[int] | None = None

    def get_bigrams(self) -> array[int]:
        if self.bigrams is None:
            self.bigrams = array("I", hash_bigrams(self.stem, self.options))
        return self.bigrams


class DraftIndex:
    """Thread-safe. `refresh_entries` reads only the drafts changed since its previous call.

    Search is a substring scan, which needs no word segmentation for Chinese.
    """

    def __init__(self, reviewer: str) -> None:
        self._reviewer = reviewer
        self._lock = threading.Lock()
        self._revision: dict[str, int] = {}
        self._entries: dict[str, _Entry] = {}
        self._replaced_ids: set[str] = set()
        self.retired_ids: set[str] = set()
        self.custom_categories: set[str] = set()
        self.strategies: set[str] = set()
        # Drafts that hold no question.
        self.empty_ids: set[str] = set()

    def refresh_entries(self, workspace: Workspace) -> None:
        with self._lock, disable_gc():
            if (revision := workspace.read_revision()) == self._revision:
                return
            changed = workspace.read_changed_standings(self._revision)
            drafts = [standing.draft for standing in changed]
            self._replaced_ids.update(*(draft.replaces for draft in drafts))
            if revision["releases"] != self._revision.get("releases") or any(
                draft.replaces for draft in drafts
            ):
                retired_ids = self._replaced_ids | find_retired_ids([], workspace.read_releases())
                changed += workspace.read_standings(
                    self._entries.keys() & retired_ids - self.retired_ids
                )
                self.retired_ids = retired_ids
            self._entries |= {
                standing.draft.id: self._create_entry(standing, standing.question)
                for standing in changed
                if standing.question
            }
            # The public sets are replaced, not mutated, because callers read them without the lock.
            categories = {q.category for d in drafts for q in (d.question, d.parent) if q}
            custom_categories = set(filter(None, categories)) - CATEGORIES.keys()
            self.custom_categories = self.custom_categories | custom_categories
            self.strategies = self.strategies | {d.strategy for d in drafts if d.question}
            self.empty_ids = self.empty_ids | {d.id for d in drafts if not d.question}
            self._revision = revision

    def search_drafts(self, query: DraftQuery) -> DraftPage:
        """One page of the matches in `query.queue`. A page past the end returns the last page."""
        matches = self._find_matches(query)
        counts = Counter(chain.from_iterable(entry.queues for entry in matches))
        members = _sort_queue([e for e in matches if query.queue in e.queues], query.queue, query.q)
        page = max(1, min(query.page, -(-len(members) // PAGE_SIZE)))
        return DraftPage(
            rows=[entry.row for entry in members[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]],
            page=page,
            counts={queue: counts[queue] for queue in get_args(Queue)},
        )

    def list_queues(self, query: DraftQuery) -> dict[Queue, list[str]]:
        """The ids of all matches in each queue, in the order of `search_drafts`."""
        matching_ids = {entry.row.id for entry in self._find_matches(query)}
        members: dict[Queue, list[_Entry]] = {queue: [] for queue in get_args(Queue)}
        for entry in self._list_entries():
            draft_id = entry.row.id
            queues = entry.queues if draft_id in matching_ids else ()
            for queue in {*queues, query.queue} if draft_id == query.draft else queues:
                members[queue].append(entry)
        return {
            queue: [entry.row.id for entry in _sort_queue(entries, queue, query.q)]
            for queue, entries in members.items()
        }

    def find_similar_ids(self, question: Question) -> set[str]:
        """The unretired drafts that are near duplicates of `question`, or related and as close."""
        entries = self._list_entries()
        bigrams = hash_bigrams(question.question, question.options)
        candidates = find_candidate_indexes(question, [entry.question_text for entry in entries])
        return {
            entries[index].row.id
            for index in candidates
            if reaches_threshold(bigrams, entries[index].get_bigrams())
        } - self.retired_ids

    def _list_entries(self) -> list[_Entry]:
        with self._lock:
            return list(self._entries.values())

    def _find_matches(self, query: DraftQuery) -> list[_Entry]:
        matches = self._list_entries()
        for field in _FILTER_FIELDS:
            if (expected := getattr(query, field)) is not None:
                matches = [entry for entry in matches if getattr(entry.row, field) == expected]
        if query.flag:
            matches = [entry for entry in matches if query.flag in entry.row.flags]
        for term in _parse_terms(query.q):
            matches = [e for e in matches if term in e.question_text or term in e.other_text]
        return matches

    def _create_entry(self, standing: Standing, question: Question) -> _Entry:
        draft, source_id = standing.draft, get_source_id(standing.draft)
        is_retired = draft.id in self.retired_ids
        view = get_reviewer_view(standing, self._reviewer, is_retired=is_retired)
        notes = [d.note for d in view.decisions if d.note] + [note.text for note in view.notes]
        ids = tuple(normalize_text(name) for name in (draft.id, source_id) if name)
        texts = [*ids, *notes]
        texts += filter(None, (question.explanation, question.topic, question.source))
        if isinstance(question.answer, str) and not question.options:
            texts.append(question.answer)
        row = DraftRow(
            id=draft.id,
            source_id=source_id,
            excerpt=clip_text(question.question.replace("```", ""), _EXCERPT_CHARS),
            state="retired" if is_retired else view.state or "hidden",
            category=question.category,
            type=question.type,
            language=question.language,
            difficulty=question.difficulty,
            strategy=draft.strategy,
            flags=_list_flags(standing, view, has_notes=bool(notes)),
            waiting_for=tuple(standing.waiting_for),
        )
        return _Entry(
            row,
            view.queues,
            normalize_text("\n".join((question.question, *question.options))),
            normalize_text("\n".join(texts)),
            ids,
            standing.review_priority,
            view.decided_at,
            question.question,
            question.options,
        )


def _list_flags(standing: Standing, view: ReviewerView, *, has_notes: bool) -> tuple[Flag, ...]:
    conditions: dict[Flag, bool] = {
        "my_turn": view.is_my_turn,
        "suspect_key": standing.doubt == "suspect_key",
        "disagreement": standing.doubt == "disagreement",
        "edited": standing.question != standing.draft.question,
        "noted": has_notes,
    }
    return tuple(flag for flag, applies in conditions.items() if applies)


def _parse_terms(query: str) -> list[str]:
    """Quoted phrases and words, longest first, since those eliminate the most drafts."""
    terms = {phrase or word for phrase, word in _QUERY_TERM.findall(normalize_text(query))}
    if len(terms) > MAX_QUERY_TERMS:
        raise InputError(
            f"`q` has {len(terms)} terms. The limit is {MAX_QUERY_TERMS}. Quote a phrase."
        )
    return sorted(terms, key=len, reverse=True)


def _sort_queue(entries: list[_Entry], queue: Queue, query: str) -> list[_Entry]:
    if queue in ("todo", "second"):
        entries.sort(key=attrgetter("priority"))
    elif queue == "disputed":
        entries.sort(key=lambda entry: "my_turn" not in entry.row.flags)
    elif queue == "mine":
        entries.sort(key=attrgetter("decided_at"), reverse=True)
    # An id such as "12" also occurs in the text of many other drafts.
    if exact_id := normalize_text(query).strip():
        entries.sort(key=lambda entry: exact_id not in entry.search_ids)
    return entries
