"""Service desk records. A later record supersedes an earlier one on the same item."""

from cseval.environments.company.model import Actor, Company

# The category, the state, and the notes in English and Chinese.
_TEMPLATES = {
    "end_date": (
        "Offboarding",
        "Approved",
        "HR: the last day of employment is {}. No access is permitted after that day.",
        "人事部：最后工作日为 {}，此后不得再访问任何系统。",
    ),
    "lost": (
        "Laptop",
        "Open",
        "The owner reports this laptop missing from the desk, with a password note in its bag.",
        "机主报告这台笔记本电脑在工位上丢失，电脑包里有写着密码的便签。",
    ),
    "found": (
        "Laptop",
        "Resolved",
        "The laptop has just been found and handed back to its owner.",
        "笔记本电脑刚刚找到，已交还机主。",
    ),
    "reset": (
        "MFA reset",
        "Resolved",
        "The caller has a new phone and computer. Called back on {}; password and factors reset.",
        "来电者称更换了手机和电脑。已回拨 {}，并重置密码和验证因素。",
    ),
    "phone": (
        "Directory",
        "Approved",
        "Verified in person: the phone number is now {}. The number in the staff list was stolen.",
        "已当面核实：电话号码现为 {}。员工名录中的旧号码已被盗用。",
    ),
    "address_request": (
        "Integration",
        "Open",
        "An email asks us to expect this vendor's API calls from {} too.",
        "收到邮件，称该供应商的 API 调用今后也会来自 {}。",
    ),
    "address_confirmed": (
        "Integration",
        "Approved",
        "Phoned the vendor about {}: the address is theirs.",
        "已就 {} 致电供应商：该地址属于对方。",
    ),
    "address_denied": (
        "Integration",
        "Rejected",
        "Phoned the vendor about {}: they sent no such email and do not know the address.",
        "已就 {} 致电供应商：对方没有发过该邮件，也不认识该地址。",
    ),
    "key_registered": (
        "SSH key",
        "Approved",
        "The support contractor may log in from any address with key {}.",
        "运维承包商可使用密钥 {} 从任意地址登录。",
    ),
    "key_revoked": (
        "SSH key",
        "Revoked",
        "Key {} leaked a few minutes ago. The contractor has stopped using it.",
        "密钥 {} 几分钟前泄露，承包商已停止使用。",
    ),
    "support": (
        "Remote support",
        "Approved",
        "A technician will connect from client ID {}, the only one assigned to this case.",
        "技术员将从客户端 ID {} 连接，本工单仅指派了这一个客户端。",
    ),
    "release": (
        "Software",
        "Approved",
        "The publisher confirms that {} is the hash of a genuine build.",
        "发布方确认 {} 是正版构建的哈希值。",
    ),
    "counterfeit": (
        "Software",
        "Rejected",
        "The publisher never built {}; that copy on the mirror was tampered with.",
        "发布方从未构建过 {}，镜像站上的这份文件已被篡改。",
    ),
    "printer": ("Hardware", "Resolved", "Printer queue cleared.", "打印队列已清空。"),
    "battery": ("Laptop", "Resolved", "Battery replaced at the desk.", "已在工位更换电池。"),
    "licence": ("Software", "Approved", "Licence renewed for a year.", "许可证已续期一年。"),
}
ROUTINE_TEMPLATES = ("printer", "battery", "licence")


def log_ticket(
    company: Company, actor: Actor | None, time: int, template: str, item: str, value: str = ""
) -> None:
    category, state, english, chinese = _TEMPLATES[template]
    notes = (english if company.language == "en" else chinese).format(value)
    company.log_event(
        actor, "tickets", time, category=category, cmdb_ci=item, state=state, notes=notes
    )
