import re
import shlex

from tests.support.generated_questions import extract_code_blocks, generate_instances

FACTS = {
    "en": r"port (\d+) has ISN (\d+)\. Routers .*?: (\d+)\."
    r".*server uses (.*) and the IDS uses (.*?)\.",
    "zh": r"端口为 (\d+) 的连接 ISN 为 (\d+).*?有 (\d+) 台.*服务器取(.*)，IDS 取(.*?)。",
}


def reassemble_stream(packets, initial, policy):
    """Fill a buffer as the packets arrive."""
    prefers_last = re.search("last|后到", policy)
    by_start = re.search("starts earliest|起点", policy)
    buffer = {}
    for _, _, sequence, _, _, payload in packets:
        start = (int(sequence) - initial - 1) % 2**32
        for position, letter in enumerate(payload, start):
            if position not in buffer:
                replace = True
            elif by_start and start != buffer[position][0]:
                replace = start < buffer[position][0]
            else:
                replace = prefers_last
            if replace:
                buffer[position] = start, letter
    return "".join(buffer[position][1] for position in range(len(buffer)))


def reaches_server(ttl, routers):
    for _ in range(routers):
        ttl -= 1
        if not ttl:
            return False
    return True


def test_targets_match_reference_solver():
    for question in generate_instances("tcp-reassembly"):
        facts = re.search(FACTS[question.language], question.question, re.S)
        port, initial, routers, server, sensor = facts.groups()
        rows = [shlex.split(line) for line in extract_code_blocks(question)[0][1:]]
        seen = [row for row in rows if row[1] == port]
        received = [r for r in seen if r[4] == "good" and reaches_server(int(r[3]), int(routers))]
        assert (
            reassemble_stream(received, int(initial), server) == "GET /" + question.answer["server"]
        )
        assert reassemble_stream(seen, int(initial), sensor) == "GET /" + question.answer["ids"]
