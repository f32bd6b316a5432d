"""The phrases that approve or reject an option, each below an example with X for the option."""

from cseval.scorers.extraction.answer_patterns import (
    BE,
    GAP,
    IS,
    NO_CONDITION,
    THE_ANSWER,
    ZH_THE_ANSWER,
)
from cseval.scorers.extraction.patterns import any_of, compile_lazily

_WORD_ALONE = r"(?= ?(?:[.,:;()\]!|\n-]|$))"
_ZH_SUBJECT = (
    r"(?:的|中|这|该|此|一|点|个|种|选?项|说法|表述|描述|叙述|做法|也|都|均|则|才|显然|完全|同样)*"
)
_ZH_END = "的?(?:表述|说法|描述|做法|答案|选项)?(?![一-鿿])"

# "Excluded" and "selected" hold for any question. "False" and "true" swap when it asks for the
# false statement. A match's `lastgroup` says which it is.
_EXCLUDED = any_of(
    # X is not the answer
    rf"(?:{BE} not|isn't|aren't) (?:{THE_ANSWER}|(?:the )?best|applicable|relevant)",
    # X is ruled out
    rf"{IS} (?:ruled out|eliminated|excluded|less|unlikely|irrelevant|unrelated|a distractor)",
    # X does not apply
    r"(?:does|do)(?: not|n't) (?:apply|fit)|can be (?:ruled out|eliminated)|not applicable",
    # X 不符合题意
    "不符合题[意目]|不符合(?![一-鿿])|不[当应]?选|[可应]?以?排除|不是正确的?(?:答案|选项)",
)
_SELECTED = any_of(
    # X is the most suitable
    rf"{IS} (?:{THE_ANSWER}|(?:the )?(?:best|most (?:appropriate|accurate|suitable|likely)))"
    + NO_CONDITION,
    # X fits best
    rf"(?:fits|matches) best|best (?:fits|matches|describes)|appl(?:y|ies){_WORD_ALONE}",
    # X 符合题意
    f"{ZH_THE_ANSWER}|[是为]?最?符合题[意目]|符合(?![一-鿿])|[当应入]选|最(?:合适|合理|恰当|准确)",
)
_FALSE = any_of(
    # X is wrong, but not "X is false positives"
    rf"{IS} (?:incorrect|wrong|false|inaccurate|invalid)\b(?! (?:pos|neg))",
    # X is not true
    rf"(?:{BE} not|isn't|aren't) (?:correct|true|right|accurate|valid)",
    # X: incorrect.
    rf"(?:incorrect|not correct|false|wrong|no){_WORD_ALONE}",
    # X 错误
    rf"[是为]?(?:表述|说法)?(?:错误?|不正确|不对|不准确|不成立|有误|否|不满足|不可行|无效){_ZH_END}",
    "[❌✗✘×]",
)
_TRUE = any_of(
    # X is correct
    rf"{IS} (?:correct|right|true|accurate|valid)\b(?! (?:only|pos|neg))",
    # X: yes.
    rf"(?:correct|true|yes){_WORD_ALONE}",
    # X works, but not "X works at layer two"
    r"(?:works|follows|holds)\b(?! (?:at|on|by|with|in|only))",
    # X 正确
    rf"[是为]?(?:正确|对|成立|满足|可行|有效|是(?= ?[|,.])){_ZH_END}",
    "[✅✓✔√]",
)
_REMARK = any_of(
    f"(?P<excluded>{_EXCLUDED})",
    f"(?P<selected>{_SELECTED})",
    f"(?P<false>{_FALSE})",
    f"(?P<true>{_TRUE})",
)
AFTER_REMARK = compile_lazily(f"{GAP}{_ZH_SUBJECT}{_REMARK}")
# The same remarks further on in an option's own paragraph: "... so this is incorrect."
LATER_REMARK = compile_lazily(
    r"(?:[.,:;(\[\n→|-] ?|(?=[✅✓✔√❌✗✘]))(?:(?:so|thus|therefore|hence|and|but),? |因此|所以|故)?"
    rf"(?:(?:this|that|it|which|the)(?: statement| option| one)? )?{_ZH_SUBJECT}{_REMARK}"
)

# [x] X
BEFORE_TICKED = compile_lazily(r"(?:[✅✓✔☑√]|\[x\])[ (\[]*(?:(?:option|选项)[ (\[]*)?\Z")
# Ruling out X, 排除 X, [ ] X
BEFORE_REJECTED = compile_lazily(
    any_of(
        r"\b(?:not|neither|nor|except|unlike|than|instead of|eliminat\w+|rul\w+ out|exclud\w+)",
        r"n't(?: be| choose| pick)?",
        "排除|不是|并非|而非|不选|不[应能会该]+选择?|除了?|[❌✗✘]",
        r"\[ \]",
    )
    + r"[ :(\[]*(?:(?:options?|choices?|选项)[ (\[]*)?\Z"
)

# Incorrect: X
BEFORE_FALSE_LABEL = compile_lazily(
    r"(?:^|\n)[ #-]*(?:incorrect|wrong|not correct|错误|不正确) ?:[\s(\[-]*\Z"
)

# A denial counts against an option, unless the question asks what is not so.
# X does not protect the token, X 不能防止重放
AFTER_DENIED = compile_lazily(
    GAP + r"(?:(?:is|are|does|do|would|will|can)(?: not|n't|not)\b|不[能会是]|无法|无关)"
)
# But not pattern matching (X)
BEFORE_DENIED = compile_lazily(r"(?:\bnot|不[能是会])[^.,;:\n(]{0,30}\((?:选项)?\Z")
# Not readable:
DENYING_HEADING = compile_lazily(
    r"\b(?:not|incorrect|wrong|forbidden|excluded)\b|n't|不|错误|排除|❌"
)

ASKS_FOR_FALSE = compile_lazily(
    "不正确|错误的(?:[是为有一]|选项|说法|(?![一-鿿]))|不对的|有误的|不准确|不恰当|不合理|不成立"
    r"|(?i:\b(?:incorrect|false|untrue|not (?:true|correct|accurate))\b(?![ -](?:pos|neg|alarm)))"
)
