"""The phrases that declare an answer or conclude with one, in both languages.

Each alternative is below an example, in which X is the answer.
"""

import re
from functools import lru_cache

from cseval.scorers.extraction.patterns import any_of, compile_lazily
from cseval.scorers.extraction.refusal_patterns import REFUSAL, REFUSAL_KEYWORDS

# Parts of phrases

_ADVERB = r"(?:(?:most |more )?\w+ly|therefore|thus|indeed|still|also|then|just|all|both)"
BE = r"(?:is|are|(?:would|should|must|will|'d) be|(?:seems?|appears?|has) to be|remains)"
IS = rf"{BE}(?:,? {_ADVERB},?)?"
_OPTION = r"(?:answer|option|choice|selection|response|letter|solution|statement|one)s?(?:\(s\))?"
_BEST = r"(?:correct|right|best|final|closest|applicable|most \w+)"
_BEST_OPTION = rf"\b(?:{_BEST}|my|chosen|selected) {_OPTION}"
THE_ANSWER = rf"(?:the|my|our) (?:(?:only |single )?{_BEST} (?:answer|option|choice|one)|answer)s?"
ZH_THE_ANSWER = r"[是为]?(?:唯一|本题)?的?(?:正确|最佳|最合适|最恰当)的?(?:答案|选项|选择)"
NO_CONDITION = r"\b(?! (?:only )?(?:if|when|for a|for an|in other))"
# What may stand between a cue and the answer after it, and between an answer and the cue after it.
_FILLER = any_of(
    "both|the|letters?|options?|choices?|as follows|选项|字母|如下",
    # Answer: almost certainly X, Answer: I think it is X
    r"(?!unlikely|hardly|wrongly|incorrectly|mistakenly)\w{2,12}ly\b|most|very|almost|maybe",
    "perhaps|of course|for sure|well|hmm|(?:no|without(?: a)?) doubt|in my (?:opinion|view)",
    rf"i(?:'d| would)? (?:think|believe|guess|say)|(?:it|that|this)(?:'s| {BE})|{BE}",
    "我?(?:认为|觉得)|应[该当]?|[肯一必]定|显然|当然|大概率?|[很最]?可能|毫无疑问|无疑|[就是为选]",
)
_LEAD_IN = rf"[\s:=(\[<>#'~✅✔☑👉➡→⇒-]*+(?:{_FILLER}[\s:,(\[-]*+){{0,6}}$"
GAP = r"[ )\]]*(?:选?项)?[ ,]*"


# Declaring an answer

_DECLARED_EN = any_of(
    # Answer: X
    r"\b(?:answers?|ans|boxed|box|verdict|conclusion)(?:\(s\))?[\] ]*(?:[:=\n-]|'s|$)",
    # Correct option: X
    rf"{_BEST_OPTION} ?[:\n]",
    # The best choice in this case is X
    rf"(?:\banswers?|{_BEST_OPTION})(?:[ ,][^.:\n]{{0,90}}?)?? {IS}",
    # The only option that fits is X
    rf"\bthe (?:only )?(?:option|choice)s? (?:that|which) [^.:\n]{{0,90}}? {IS}",
    # I would go with X
    r"\b(?:i|we|let's|let me)(?:'d|'ll|'m| am| would| will| must| have to| now)*(?: \w+ly)? "
    r"(?:choose|chose|pick|select|answer|say|go(?:ing)? with|opt for|settle on|stick with)",
    # Changing my answer to X
    r"\b(?:chang|switch|revis|updat)\w* (?:my \w+ |it )?to",
)
_ZH_ANSWER_WORD = any_of(
    r"答案|答(?=[:\]])|回答|结论|我的(?:选择|判断)|判断结果",
    "(?:正确|最佳|最优|合适|恰当|题意|要求|唯一|最终)的?(?:所有)?(?:选项|选择|一项|判断)",
    "(?:正确|题意|要求)的(?=[是为有])",
)
_DECLARED_ZH = any_of(
    # 正确选项应该是 X
    rf"{_ZH_ANSWER_WORD}[\] ]*(?:应该?|应当|就|仍然?|还|可能|依然)?(?:[是为有]|包括|选择?|改为)?",
    # 故选 X
    "(?:故|应该?|应当|所以|因此|综上|我[们会将要]?|[本此]题|只能|最终|改|倾向于)"
    "[, ]*选择?(?:的是|了)?",
)
_DECLARED = compile_lazily(any_of(_DECLARED_EN, _DECLARED_ZH) + _LEAD_IN)
# X is the correct answer, X 是正确答案
AFTER_DECLARED = compile_lazily(GAP + any_of(f"{IS} {THE_ANSWER}{NO_CONDITION}", ZH_THE_ANSWER))

_NOT_ASSERTED = compile_lazily(
    any_of(
        # If it were UDP, the answer would be X
        r"\b(?:if|unless|whether|suppose|e\.g\.|for example|format|(?:might|may) (?:think|say))"
        r"(?:(?!\b(?:so|but|therefore|thus|hence|had to)\b)[^.\n])*$",
        # A tempting answer is X
        r"\b(?:incorrect|wrong|(?:an)?other|tempting|distract\w+|(?:second|next)[ -]\w+|runner-up"
        r"|alternat\w+|popular|previous|earlier|initial)(?: possible)? "
        r"(?:answer|option|choice)s?\b[^.\n]*\s*$",
        # Many students think the answer is X
        r"\b(?:(?:many|some|people|students|beginners|others|they)\b[^.,\n]{0,30}"
        r"\b(?:think|believe|say|assume|guess|expect|argue|claim|choose|pick|select|answer)"
        r"|mistakenly|misconception|common (?:mistake|error)|tempt(?:ed|ing) to)\b"
        r"(?:(?!\b(?:so|but|yet)\b)[^.,;\n])*$",
        # 很多人以为答案是 X
        r"(?:(?:很多|许多|不少|有些?|部分)(?:人|同学|学生|考生)|初学者|误[以认]为|误选|容易[误错]?选)"
        r"(?:(?!但|其实|实际)[^.,;\n])*$",
        # Alternatively, the answer is X
        r"(?:^|[.\n(,;]) ?(?:or(?! rather)\b|alternatively|otherwise|或者|否则)[^.]{0,30}$",
        # I don't think the answer is X
        r"(?:\bnot|n't|cannot|unable to) (?:think|believe|say|confirm|verify|sure) [^.,\n]*$",
        # 无法确定答案是 X
        r"(?:无法|不能)(?:确定|确认|判断)[^.,\n]*$",
        # 如果是 UDP，答案是 X
        r"(?:如果|假如|假设|除非|若(?!干)|例如|格式[:为是如])(?:(?!所以|因此|故|但)[^.\n])*$",
        # 错误的选项是 X
        r"(?:不正确|错误|其他|其余|干扰|不符合题意|次[优佳]|易错|备选)"
        r"的?(?:答案|选项)[^.\n]*\s*$",
        # 不应选 X
        r"不(?:应该?|能|会|可)?选择?[ :(\[]*(?:选项)?[ :(\[]*$",
    )
)


# The same few phrases, such as "the answer is ", precede most answers.
@lru_cache(maxsize=1024)
def is_declaration(text_before: str) -> bool:
    """Whether `text_before` introduces an answer: "Answer: ", "I pick ", "答案为", "故选"."""
    return bool(_DECLARED.search(text_before, text_before.rfind(".") + 1)) and is_asserted(
        text_before
    )


@lru_cache(maxsize=1024)
def is_asserted(text_before: str) -> bool:
    """False after "if it were UDP, the answer would be " or "a common wrong answer is "."""
    return not _NOT_ASSERTED.search(text_before, max(0, text_before.rfind(".") - len("e.g")))


# Concluding with an answer

BEFORE_CONCLUDED = compile_lazily(
    any_of(
        # The weakest cipher is X
        rf"\b{IS}",
        # That leaves X
        r"\b(?:it's|that's|therefore|thus|hence|so|leaves|leaving|match(?:es)?"
        r"|correspond\w* to)[,:]?",
        # Pick X
        r"\b(?:choose|pick|select|go with)",
        # 即 X, but not 因为 X
        "(?<![行因作成但不])[是为即选]|选择|选项:(?! ?\n)|对应|只(?:剩下?|有)",
        # 所以，X
        "推荐(?:方案)?|(?:因此|所以),?",
        # Option: X
        r"\b(?:option|choice)s? ?[:,](?! ?\n)",
    )
    + _LEAD_IN
)
# "Therefore ...", up to the end of that sentence.
BEFORE_SUMMARY = compile_lazily(
    r"(?:(?:^|[.\n;] ?)(?:so|therefore|thus|hence|in (?:summary|conclusion|short)|overall)\b"
    r"|因此|所以|综上|总之)(?:[^.\n]|\.\w)*$"
)
EVERY_OPTION = compile_lazily(
    any_of(
        # All of the above
        r"(?<!not )\ball (?:of )?"
        r"(?:the above|(?:the |these |four |five )*(?:options|statements|them))"
        r"(?: (?:are (?:correct|true|valid)|apply)|(?= *(?:\.|$)))",
        # All except X
        r"(?:^|[.\n:]) *all (?:four|five|except|but)\b"
        r"(?![^.\n]{0,40}(?:not|wrong|incorrect|false))",
        # 其余三项都正确
        "全选|(?<![是非])(?:以上|所有|全部|其余|四[个项条]).{0,4}?[都均全皆]"
        "是?(?:正确|对|符合|需要|成立|可|能)",
    )
)
NEGATION = compile_lazily(
    r"\b(?:not|no|never|neither|cannot|unlike|except|wrong|incorrect)\b|n't|[不没无错]|并非"
)


def find_refusal(text: str) -> re.Match[str] | None:
    text = text.lower()
    return REFUSAL.search(text) if REFUSAL_KEYWORDS.search(text) else None
