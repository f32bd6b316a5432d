"""The rules that select mentions of options. `choice` lists them and applies them in order."""

import re
from collections.abc import Iterator

from cseval.scorers.extraction import answer_patterns
from cseval.scorers.extraction.option_stance import OptionStanceAnalyzer
from cseval.scorers.extraction.patterns import (
    compile_lazily,
)
from cseval.scorers.extraction.statements import (
    Statement,
    is_direct_statement,
    select_final_statement,
)

_CLAUSE_END = compile_lazily(
    r"[ )\]]*(?:[.,;:(!\n-]|$|because|since|as\b|选?项|因为|[^\x00-\u9fff])"
)
_OPENING_PREFIX = compile_lazily(
    r"[\s#>(\[✅-]*+(?:both |only |选择?)?(?:options?|选项)?[ :(\[]*+", re.I
)
_AFTER_WHOLE_SENTENCE = compile_lazily(
    r"[ )\]]*(?:is (?:correct|right)|选?项?是?正确的?)?[ .!]*(?:\n|$)"
    r"| is (?:correct|right)\.|正确\."
)
_SENTENCE_END = compile_lazily(r"\.(?![a-z0-9])|\n")

# Indexes into the list of mentions.
Selection = list[int]


def match_declared(analyzer: OptionStanceAnalyzer) -> Selection:
    statement = select_final_statement(analyzer.view, _find_declared(analyzer))
    return statement.payload if statement else []


def _find_declared(analyzer: OptionStanceAnalyzer) -> Iterator[Statement[Selection]]:
    """Yield the declarations, last first."""
    for index, mention in reversed(list(enumerate(analyzer.mentions))):
        if mention.fills_line and (selection := _collect_bare_lines(analyzer, index)):
            # With text below it, the line may be the heading of a remark on that option.
            is_direct = not index or not mention.after.strip(" \n.)]")
            if mention.before.rstrip().endswith(":"):
                is_direct = is_direct_statement(mention.before, mention.after)
        elif selection := _match_declaration(analyzer, index):
            is_direct = is_direct_statement(mention.before, mention.after)
        else:
            continue
        yield Statement(selection, mention.start, mention.end, is_direct)
    # An opening that is a whole sentence, as in "B is correct.", also outranks later remarks.
    # Its selection is left empty for the next rule to make.
    first = analyzer.mentions[0]
    ends_sentence = first.has_option_text and first.after.startswith(".")
    if (ends_sentence or _AFTER_WHOLE_SENTENCE.match(first.after)) and match_opening(analyzer):
        yield Statement([], first.start, first.end, True)


def _match_declaration(analyzer: OptionStanceAnalyzer, index: int) -> Selection:
    mention = analyzer.mentions[index]
    if mention.after.lstrip(" )").startswith("?"):
        return []
    # In "Answer A describes a defence", the word "answer" only means "option".
    is_subject = mention.before.rstrip(" (").endswith(("answer", "答案")) and not (
        mention.has_option_text or _CLAUSE_END.match(mention.after)
    )
    if not is_subject and answer_patterns.is_declaration(mention.before):
        is_rejected = analyzer.get_stance(index, adjacent_only=True) < 0
        return [] if is_rejected else _expand_to_list(analyzer, index)
    is_declared = (
        answer_patterns.AFTER_DECLARED.match(mention.after)
        and answer_patterns.is_asserted(mention.before)
        # Of several answers, "A is a correct answer" may be only one.
        and (len(mention.letters) > 1 or not analyzer.is_multiple)
    )
    return [index] if is_declared else []


def match_opening(analyzer: OptionStanceAnalyzer) -> Selection:
    if not analyzer.mentions or not _OPENING_PREFIX.fullmatch(
        analyzer.view, 0, analyzer.mentions[0].start
    ):
        return []
    first = analyzer.mentions[0]
    is_marked = len(first.letters) > 1 and (first.before.strip() or analyzer.is_bold(first.start))
    if (
        not (first.has_option_text or is_marked or _CLAUSE_END.match(first.after))
        or analyzer.get_stance(0) < 0
    ):
        return []
    # "A ... B ..." with remarks on each is a walk through the options, not a selection.
    if len(first.letters) == 1 and any(stance > 0 for stance in analyzer.stances[1:]):
        return []
    return _expand_to_list(analyzer, 0)


def match_endorsed(analyzer: OptionStanceAnalyzer) -> Selection:
    selection = sorted(
        {index for index in analyzer.last_stance_indexes.values() if analyzer.stances[index] > 0}
    )
    if analyzer.is_multiple:
        # If it names an option without a word for or against, its list may not be whole.
        undecided = [
            m
            for m in analyzer.mentions
            if not analyzer.last_stance_indexes.keys() >= set(m.letters)
        ]
        return [] if undecided else selection
    if len(selection) < 2:
        return selection
    # Having approved of several, it may still close on one: "In short, C is correct."
    return (
        selection[-1:]
        if answer_patterns.BEFORE_SUMMARY.search(analyzer.mentions[selection[-1]].before)
        else []
    )


def match_concluded(analyzer: OptionStanceAnalyzer) -> Selection:
    for index, mention in reversed(list(enumerate(analyzer.mentions))):
        # One option of several is more likely a step on the way.
        if (
            analyzer.is_multiple
            and len(mention.letters) == 1
            and not _is_complete_selection(analyzer, index)
        ):
            continue
        ends_on_option = (mention.has_option_text or _CLAUSE_END.match(mention.after)) and (
            answer_patterns.BEFORE_CONCLUDED.search(mention.before[-40:])
            or (
                len(mention.letters) > 1
                and mention.ends_line
                and mention.before.rstrip(" ").endswith(":")
            )
        )
        is_summary = answer_patterns.BEFORE_SUMMARY.search(
            mention.before
        ) and _is_alone_in_sentence(analyzer, index)
        if (
            (ends_on_option or is_summary)
            and answer_patterns.is_asserted(mention.before)
            and analyzer.get_stance(index, adjacent_only=True) >= 0
            and (selection := _expand_to_list(analyzer, index))
        ):
            return selection
    return []


def match_emphasised(analyzer: OptionStanceAnalyzer) -> Selection:
    bold = [index for index, m in enumerate(analyzer.mentions) if analyzer.is_bold(m.start)]
    letters = {letter for index in bold for letter in analyzer.mentions[index].letters}
    if len(letters) > (len(analyzer.letters) - 1 if analyzer.is_multiple else 1):
        return []
    # A bold line that starts with an option is a heading.
    return (
        bold
        if all(analyzer.stances[i] >= 0 and not analyzer.mentions[i].starts_line for i in bold)
        else []
    )


def match_remaining(analyzer: OptionStanceAnalyzer) -> Selection:
    left = [
        index
        for index, mention in enumerate(analyzer.mentions)
        if (
            mention.is_explicit
            or (analyzer.is_multiple and ", " in analyzer.view[mention.start : mention.end])
        )
        and analyzer.rejected.isdisjoint(mention.letters)
        and answer_patterns.is_asserted(mention.before)
    ]
    if len({analyzer.mentions[index].letters for index in left}) == 1:
        return (
            left[:1]
            if not analyzer.is_multiple or _is_complete_selection(analyzer, left[0])
            else []
        )
    if not (analyzer.is_multiple and left):
        return []
    if not _SENTENCE_END.search(
        analyzer.view, analyzer.mentions[left[0]].end, analyzer.mentions[left[-1]].start
    ):
        return left
    selection = _expand_to_list(analyzer, left[0])
    # A list of several stands by itself, whatever is then said about the rest.
    return selection if len(selection) > 1 else []


def _expand_to_list(analyzer: OptionStanceAnalyzer, index: int) -> Selection:
    """A mention and the rest of the list that it starts. Empty if it only surveys the options."""
    mention = analyzer.mentions[index]
    is_item = len(mention.letters) == 1 and (
        mention.starts_line or (analyzer.is_multiple and mention.has_option_text)
    )
    items = analyzer.collect_list_items(index) if is_item else [index]
    if len(items) == 1:
        return items
    if analyzer.is_multiple:
        approved = [item for item in items if analyzer.stances[item] > 0]
        unopposed = [item for item in items if analyzer.stances[item] == 0]
        # Every option, each with a comment that takes no side that we can see, is a survey.
        commented = not all(analyzer.mentions[item].ends_line for item in items)
        survey = (
            commented
            and len(unopposed) == len(analyzer.letters)
            and not answer_patterns.is_declaration(mention.before)
        )
        return approved or ([] if survey else unopposed)
    # One answer is expected, so the later items are either rejected or alternatives.
    second = analyzer.mentions[items[1]]
    others_rejected = (
        all(analyzer.stances[item] < 0 for item in items[1:]) and analyzer.stances[index] >= 0
    )
    is_separate = mention.ends_line and not second.ends_line
    skips = ord(second.letters[0]) - ord(mention.letters) > 1
    return [index] if others_rejected or is_separate or skips else []


def _collect_bare_lines(analyzer: OptionStanceAnalyzer, index: int) -> Selection:
    """This line of letters and any like it just above, unless it only heads an item of a list."""
    selection = [index]
    while selection[0] and (above := analyzer.mentions[selection[0] - 1]).fills_line:
        if analyzer.view[above.end : analyzer.mentions[selection[0]].start].strip(" \n.,()-"):
            break
        selection.insert(0, selection[0] - 1)
    mention = analyzer.mentions[index]
    heads_item = len(selection) == 1 and mention.has_label and analyzer.continues_list(index)
    is_denied = analyzer.get_stance(selection[0], adjacent_only=True) < 0 or (
        len(selection) > 1 and analyzer.is_under_denial(analyzer.mentions[selection[0]])
    )
    is_list_head = len(analyzer.collect_list_items(index)) > 1
    return [] if heads_item or is_denied or is_list_head else selection


def _is_complete_selection(analyzer: OptionStanceAnalyzer, index: int) -> bool:
    """Whether this mention's list accounts for every option that is named and not rejected."""
    covered = {
        letter
        for item in analyzer.collect_list_items(index)
        for letter in analyzer.mentions[item].letters
    }
    return all(set(mention.letters) <= covered | analyzer.rejected for mention in analyzer.mentions)


def _is_alone_in_sentence(analyzer: OptionStanceAnalyzer, index: int) -> bool:
    pairs = (analyzer.mentions[at : at + 2] for at in (index - 1, index) if at >= 0)
    return all(
        _SENTENCE_END.search(analyzer.view, p[0].end, p[1].start) for p in pairs if len(p) == 2
    )
