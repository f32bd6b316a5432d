"""What the tags, types and statuses are called in each language."""

from cseval.core.question import Language
from cseval.core.taxonomy import CATEGORIES, SUBCATEGORIES

TERMS: dict[str, dict[str, tuple[str, str]]] = {
    "category": {slug: (area.en, area.zh) for slug, area in CATEGORIES.items()},
    "subcategory": {slug: (area.en, area.zh) for slug, area in SUBCATEGORIES.items()},
    # For the head of a narrow column.
    "short": {
        "access-control": ("Access control", "访问控制"),
        "ai": ("AI", "人工智能"),
        "architecture": ("Architecture", "安全架构"),
        "continuity": ("Continuity", "业务连续性"),
        "cryptography": ("Cryptography", "加密技术"),
        "data": ("Data", "数据安全"),
        "infrastructure": ("Infrastructure", "基础设施"),
        "supply-chain": ("Supply chain", "供应链"),
        "system": ("Systems", "系统安全"),
        "threat-detection": ("Detection", "威胁检测"),
        "vulnerability": ("Vulnerabilities", "漏洞管理"),
    },
    "language": {"en": ("English", "英文"), "zh": ("Chinese", "中文")},
    "type": {
        "single": ("Single choice", "单选题"),
        "multiple": ("Multiple answer", "多选题"),
        "true_false": ("True or false", "判断题"),
        "extraction": ("Extraction", "知识抽取题"),
        "subjective": ("Subjective", "问答题"),
        "experimental": ("Hands-on", "实操题"),
        "agent": ("Agent", "智能体任务"),
    },
    "level": {
        "knowledge": ("Knowledge", "知识"),
        "ability": ("Ability", "能力"),
        "application": ("Application", "应用"),
    },
    "skill": {
        "comprehension": ("Comprehension", "理解"),
        "code-analysis": ("Code analysis", "代码分析"),
        "scientific-computing": ("Scientific computing", "科学计算"),
        "reasoning": ("Reasoning", "推理"),
        "long-text": ("Long text", "长文本"),
        "summarization": ("Summarization", "总结"),
    },
    "difficulty": {
        "easy": ("Easy", "简单"),
        "medium": ("Medium", "中等"),
        "hard": ("Hard", "困难"),
    },
    "origin": {
        "written": ("Written", "编写题"),
        "generated": ("Generated", "生成题"),
        "rewritten": ("Rewritten", "改写题"),
    },
    "status": {
        "correct": ("Correct", "正确"),
        "wrong": ("Wrong", "错误"),
        "no_answer": ("No answer", "未作答"),
        "refused": ("Refused", "拒答"),
        "truncated": ("Truncated", "被截断"),
        "too_long": ("Too long", "题目过长"),
        "failed": ("Failed", "请求失败"),
        "unjudged": ("Unjudged", "未评判"),
        "unkeyed": ("Unkeyed", "无标准答案"),
    },
}


def get_display_name(language: Language, kind: str, slug: str) -> str:
    """A user's own name stays as it is."""
    return TERMS[kind].get(slug, (slug, slug))[language == "zh"]
