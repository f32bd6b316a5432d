import re
from email import message_from_string
from email.utils import parseaddr

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def get_registered_domain(domain, suffixes):
    """Drop labels from the left until only one stands before the longest public suffix."""
    parent = domain.partition(".")[2]
    return domain if parent in suffixes else get_registered_domain(parent, suffixes)


def evaluate_dmarc(message, zone, suffixes, receiver):
    author = parseaddr(message["From"])[1].split("@")[1]
    (trusted,) = [h for h in message.get_all("Authentication-Results") if h.startswith(receiver)]
    for name, policies in ((author, ["p"]), (get_registered_domain(author, suffixes), ["sp", "p"])):
        for line in zone:
            if not line.startswith(f"_dmarc.{name}. "):
                continue
            tags = dict(re.findall(r"(\w+)=(\w+)", line))
            for tag, key in (("aspf", "spf=pass smtp.mailfrom"), ("adkim", "dkim=pass header.d")):
                passed = re.findall(f"{key}=([^;]+)", trusted)
                if author in passed or (
                    tags.get(tag, "r") == "r"
                    and get_registered_domain(author, suffixes)
                    in [get_registered_domain(d, suffixes) for d in passed]
                ):
                    return "pass"
            return next(tags[policy] for policy in policies if policy in tags)
    return "no record"


def test_targets_match_reference_solver():
    words = {"pass": "pass|通过", "quarantine": "quarantine|隔离", "reject": "rejection|拒收"}
    for question in generate_instances("dmarc-outcome"):
        zone, mail = extract_code_blocks(question)
        opening, _, middle, _, prompt = question.question.split("```")
        suffixes = re.findall(r"[a-z.]*example", opening)
        receiver = re.search(r"[a-z]+\.test", middle)[0]
        queried_outcomes = [name for name, regex in words.items() if re.search(regex, prompt)]
        outcomes = {
            message["Subject"]: evaluate_dmarc(message, zone, suffixes, receiver)
            for message in map(message_from_string, "\n".join(mail).split("\n\n"))
        }
        assert (
            select_letters(question, lambda subject: outcomes[subject] in queried_outcomes)
            == question.answer
        )
