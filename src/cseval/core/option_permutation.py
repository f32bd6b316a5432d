"""Permute a question's options without changing its meaning."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from cseval.core.question import Question
from cseval.utils.lazy_regex import compile_on_use

# "All of the above" keeps its meaning while it is last.
_REFERS_TO_ALL = compile_on_use(
    r"\b(?:all|none|both|neither|any|either)\b(?: \w+){0,3} "
    r"(?:above|these|them|options|choices|answers|listed|mentioned|preceding|foregoing)\b"
    r"|^\W*(?:all|none|both|neither)\W*$"
    r"|(?:以上|上述|前述|上面|上列|[两二三四]者).{0,6}[都均皆全]|^[全都均].{0,3}[对是确错误]\W*$"
    r"|(?:以上|上述)所有|(?:所有|全部)的?(?:以上|上述)",
    re.I,
)
_LAST_OPTION = compile_on_use(r"\b(?:above|preceding|foregoing)\b|以上|上述|前述|上面|上列", re.I)
# "Same as above, but salted", "The above, plus MFA", "同上". "TLS 1.2 and above" is not one.
_RELATIVE_REFERENCE = compile_on_use(
    r"\b(?:the|as|like|see) above\b(?![- ](?:average|threshold|limit))"
    r"|^\W*above\s*(?:[,+]|plus|but)"
    r"|\b(?:previous|preceding|prior) (?:one|option|choice|answer|approach|method)\b"
    r"|\b(?:same as|identical to|similar to) (?:the )?(?:previous|preceding|before)"
    r"\W*(?:$|,|but|plus)"
    r"|^\W*(?:ditto|as before|likewise|(?:the )?same(?: thing)?(?:,| but| plus| except))"
    r"|同[上前](?![下传级端台])|如上|[上前]述|(?<![\w])以上|[与和同在]上[面一]"
    r"|^[上前]一[项个条种]|在此基础上",
    re.I,
)
# "Both of the above", "The previous two", "以上两项", "前两种都可以".
_COUNTED_REFERENCE = compile_on_use(
    r"\b(?:both|neither|either) (?:of )?the (?:above|previous|preceding)\b"
    r"|\b(?:two|three) (?:options |choices |of the )?above\b"
    r"|\b(?:above|previous|preceding|first|last) (?:two|three)\b"
    r"(?=\W*$|,| (?:options|choices|answers|are|both|combined|together|only)\b)"
    r"|(?:以上|上述|前述|上面|前面|后面|(?<![\w])[前后]|[前后](?!的))的?[两二三23]\s?(?:[项种者条]|个(?![字月小]))",
    re.I,
)
_FORWARD_REFERENCE = compile_on_use(
    r"\b(?:the|as|like|see) below\b|\b(?:next|following) (?:option|choice|answer)\b|同下(?![级载])"
    r"|^下一[项条种]",
    re.I,
)
_LETTER = r"(?<![A-Za-z0-9])[(（\[]?[A-H][)）\]]?(?![A-Za-z0-9+#])"
_CONJUNCTION = r"\s*(?:[,，、&/]\s*(?:and|or)?|and|n?or|[和与及或])\s*"
_LETTER_REFERENCE = compile_on_use(
    rf"(?i:\b(?:options?|choices?|answers?)\s+|选项\s*){_LETTER}|{_LETTER}\s*选?项"
)
_POSITION_LIST = compile_on_use(
    rf"{_LETTER}{_CONJUNCTION}{_LETTER}|^(?:[Oo]nly |仅|只有)?{_LETTER}(?: only)?$"
    r"|^AB?C?D?(?<=..)\W*$"
    r"|^A?B?C?D?(?<=..)[都均]"
    r"|(?i:\b(?:first|last) (?:two|three)\W*$|\bof the (?:below|following)\W*$)"
    r"|[前后][两二三][项个者]|以下.{0,4}[都均]"
)
# "Both a and b", "1 + 3", "All but the first": only positions and connectives.
_POSITION = r"\b(?:[a-h1-8]|first|second|third|fourth|last|former|latter|1st|2nd|3rd|4th)\b"
_CONNECTIVE = (
    r"\b(?:all|none|both|neither|either|only|and|n?or|but|not|except|for|plus|same|as|of|the"
    r"|above|these|options?|choices?|answers?|ones?|is|are|correct|right|true|wrong|false)\b"
    r"|[以上述除了外之和与及或都均皆全是对正确错误不仅只有同选项，、。（）,&+/()]|\.$"
)
_ONLY_POSITIONS = compile_on_use(rf"(?:{_POSITION}|{_CONNECTIVE}|\s)++", re.I | re.A)
_ANY_POSITION = compile_on_use(rf"{_POSITION}(?<!^\d)|^\d(?=.)", re.I | re.A)
_SINGLE_REFERENCE = compile_on_use(
    r"(?i:\b(?:except(?: for)?|same as|but not|other than|apart from)) "
    r"\(?(?:[A-H]|[b-h1-8]|a(?! \w)|the (?:first|second|third|last))\b(?![.-]\w)"
    r"|除了?\s*[A-Ha-h1-8]\s*[以之]?外|第[一二三四1-8]项"
    r"|(?i:\bprevious (?:option|choice|answer))",
    re.A,
)
_LONE_LETTER = compile_on_use(r"(?<![\w+#./'-])[A-H](?![\w+#/-])", re.A)
_OPTION_LETTERS = compile_on_use(
    rf"(?:(?i:\b(?:options?|choices?|answers?)(?: is| are|:)?\s+)"
    r"|(?:选项|答案[是为：:]|[应故]选)\s*)"
    rf"{_LETTER}(?:{_CONJUNCTION}{_LETTER})*|{_LETTER}(?:{_CONJUNCTION}{_LETTER})*"
    r"(?:\s*(?:选?项|正确|错误)| (?:is|are) (?:right|wrong|correct|incorrect)\b)"
)
_ARTICLE = compile_on_use(
    r"(?:^|(?<=[.!?:] ))A (?!(?:is|and|or|but|plus|with|was|does|has|would|can)\b)(?=\w)"
)
_ORDINAL_REFERENCE = compile_on_use(
    r"(?i:\b(?:first|second|third|fourth|last) (?:two |three )?(?:option|choice|answer)"
    r"|\b(?:option|choice) \d)|第[一二三四]个?选项|选项\s*\d|最后一个?选项"
    r"|(?i:\b(?:options|answers?)(?: is| are|:)?\s|答案[是为：:]|选)\s*(?:A?B?C?D?)(?<=[A-D]{2})\b"
)


def group_dependent_options(options: Sequence[str]) -> tuple[list[list[int]], list[int]]:
    """Groups of indexes that can be shuffled as units, and the indexes that must come last."""
    groups: list[list[int]] = []
    trailing = []
    for index, option in enumerate(options):
        is_relative = _RELATIVE_REFERENCE.search(option) is not None
        is_counted = _COUNTED_REFERENCE.search(option) is not None
        if index == 0 and (is_relative or is_counted):
            trailing.append(index)  # A correct option is listed first, whatever it refers to.
        elif is_counted or _FORWARD_REFERENCE.search(option):
            return [list(range(len(options)))], []
        elif _REFERS_TO_ALL.search(option) and _LAST_OPTION.search(option):
            trailing.append(index)
        elif is_relative and groups:
            groups[-1].append(index)
        elif index and _refers_to_position(option) and len(option) > 1:
            return [list(range(len(options)))], []
        else:
            groups.append([index])
    return groups, trailing


def _refers_to_position(option: str) -> bool:
    patterns = (_POSITION_LIST, _ORDINAL_REFERENCE, _SINGLE_REFERENCE, _LETTER_REFERENCE)
    return any(pattern.search(option) for pattern in patterns) or bool(
        _ONLY_POSITIONS.fullmatch(option) and _ANY_POSITION.search(option)
    )


def _depends_on_order(index: int, question: Question) -> bool:
    option = question.options[index]
    if _refers_to_position(option) or _FORWARD_REFERENCE.search(option):
        return True
    if _REFERS_TO_ALL.search(option):
        # "Both of the above" means all of them only if two options precede it.
        reference = _COUNTED_REFERENCE.search(option)
        if reference and index != (3 if re.search("(?i)three|[三3]", reference[0]) else 2):
            return True
    elif _RELATIVE_REFERENCE.search(option) or _COUNTED_REFERENCE.search(option):
        return True
    # A lone letter may refer to an option, unless the stem also has it, as with "host B".
    letters = _find_lone_letters(option).intersection(question.letters)
    return bool(letters and letters - _find_lone_letters(question.question))


def _find_lone_letters(text: str) -> set[str]:
    return set(_LONE_LETTER.findall(_ARTICLE.sub("", text)))


def count_permutable_options(question: Question) -> int:
    """How many options, counted from the first, can be permuted. 0 if none can."""
    options = question.options
    if _LETTER_REFERENCE.search(question.question) or any(
        _depends_on_order(index, question) for index in range(len(options))
    ):
        return 0
    refers_to_all = [_REFERS_TO_ALL.search(option) is not None for option in options]
    count = refers_to_all.index(True) if any(refers_to_all) else len(options)
    return count if count > 1 and all(refers_to_all[count:]) else 0


def permute_options(question: Question, order: Sequence[int]) -> Question:
    """Move the option at index `order[N]` to index N, and update the key. Later options stay."""
    order = [*order, *range(len(order), len(question.options))]
    letters, key = question.letters, question.answer
    if isinstance(key, str):
        key = "".join(letters[new] for new, old in enumerate(order) if letters[old] in key)
    return replace(question, options=tuple(question.options[old] for old in order), answer=key)


def remap_option_letters(explanation: str, order: Sequence[int]) -> str | None:
    """Update the option letters in `explanation` for the permutation `order`.

    Returns None if it may refer to an option in a form that cannot be updated reliably.
    """
    rest = _ARTICLE.sub("", _OPTION_LETTERS.sub(" ", explanation))
    if _LONE_LETTER.search(rest) or _ORDINAL_REFERENCE.search(explanation):
        return None
    new_letters = {ascii_uppercase[old]: ascii_uppercase[new] for new, old in enumerate(order)}
    letter = re.compile("(?<![A-Za-z])[A-H](?![A-Za-z])")
    return _OPTION_LETTERS.sub(
        lambda phrase: letter.sub(lambda old: new_letters.get(old[0], old[0]), phrase[0]),
        explanation,
    )
