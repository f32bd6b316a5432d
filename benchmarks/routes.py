"""Time each route of the review page and of a board, one request at a time."""

import json
import time
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlencode, urlsplit

_REPEAT_COUNT, _CHANGE_COUNT = 21, 5
_JSON = {"Content-Type": "application/json"}
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class _RouteClient:
    def __init__(self, table, url):
        self._table, self._host = table, urlsplit(url).netloc
        self.headers = {}

    def send_request(self, path, body=None, headers=None):
        """The duration in seconds on a new connection, the response and its content."""
        start_time, connection = time.perf_counter(), HTTPConnection(self._host)
        method = "GET" if body is None else "POST"
        connection.request(method, path, body, self.headers | (headers or {}))
        response = connection.getresponse()
        content, seconds = response.read(), time.perf_counter() - start_time
        connection.close()
        if response.status >= 400:
            raise SystemExit(f"{method} {path}: {response.status} {content[:500]}")
        return seconds, response, content

    def get_json(self, path):
        return json.loads(self.send_request(path)[2])

    def time_requests(self, name, requests):
        self._table.record_route(
            name, median(self.send_request(*request)[0] for request in requests)
        )

    def time_repeated(self, route, *request):
        self.time_requests(f"`{route}`", [request or (route.removeprefix("GET "),)] * _REPEAT_COUNT)


def time_review_routes(table, url, reviewer):
    client = _RouteClient(table, url)
    client.headers = {"Authorization": f"Bearer {url.partition('?token=')[2]}"}
    client.time_repeated("GET /")
    client.time_repeated("GET /queues")
    paths = [f"/card?draft={name}" for name in client.get_json("/queues")["todo"][:_REPEAT_COUNT]]
    client.time_requests("`GET /card`", [(path,) for path in paths])

    def iterate_decisions(action):
        for card in map(client.get_json, paths):
            decision = {"draft": card["draft"]["id"], "seen": card["wording"], "reviewer": reviewer}
            if action == "edit":
                edit = {"options": []} | card["question"]
                decision["edit"] = {name: edit[name] for name in ("type", "options", "answer")}
                decision["edit"]["question"] = f"Now, {edit['question']}"
            yield "/decisions", json.dumps(decision | {"action": action}), _JSON

    client.time_requests("`POST /decisions`", iterate_decisions("accept"))
    client.time_requests("`POST /decisions`, with new wording", iterate_decisions("edit"))


def time_board_routes(table, url, token, entry, submissions, wait_for_scores):
    """`entry` is a published entry that `token` owns."""
    client, entry_path, set_name = _RouteClient(table, url), f"/api/entries/{entry.id}", entry.set
    sign_in_request = ("/sign-in", urlencode({"token": token}), _FORM)
    cookie = client.send_request(*sign_in_request)[1].getheader("Set-Cookie").partition(";")[0]
    client.headers = {"Authorization": f"Bearer {token}", "Cookie": cookie}

    def iterate_after_change(action, *request):
        """Publishing or withdrawing an entry also invalidates every cache of the standings."""
        for _ in range(_CHANGE_COUNT):
            client.send_request(f"{entry_path}/{action}", b"")
            yield request

    for route, path in {
        "/": "/",
        "/leaderboard": "/leaderboard?lang=zh",
        "/history": "/history",
        "/entry": f"/entry?id={entry.id}",
        "/api/sets/{set}/leaderboard": f"/api/sets/{set_name}/leaderboard",
    }.items():
        client.time_repeated(f"GET {route}", path)
        client.time_requests(
            f"`GET {route}`, after a change", iterate_after_change("publish", path)
        )
    for route in ("/questions/{set}.jsonl", "/openapi.json"):
        client.time_requests(f"`GET {route}`, the first time", [(route.format(set=set_name),)])
        client.time_repeated(f"GET {route}", route.format(set=set_name))
    for path in ("/questions", "/docs", "/upload", "/api/sets", "/api/account"):
        client.time_repeated(f"GET {path}")
    client.time_repeated("GET /api/entries/{id}", entry_path)
    client.time_requests(
        "`POST /api/entries/{id}/withdraw`",
        iterate_after_change("publish", f"{entry_path}/withdraw", b""),
    )
    client.time_requests(
        "`POST /api/entries/{id}/publish`",
        iterate_after_change("withdraw", f"{entry_path}/publish", b""),
    )
    client.time_requests(
        "`POST /entry`",
        iterate_after_change("withdraw", f"/entry?id={entry.id}", "public=true", _FORM),
    )
    client.time_repeated("POST /sign-in", *sign_in_request)
    client.time_repeated("POST /sign-out", "/sign-out", b"")

    part = b'--part\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
    form = b"".join(part % (name, b"", set_name.encode()) for name in (b"set", b"name"))
    form += part % (b"file", b'; filename="model.json"', submissions[0]) + b"--part--\r\n"
    for route, request in {
        "/api/sets/{set}/entries": (
            f"/api/sets/{set_name}/entries?name=model",
            submissions[1],
            _JSON,
        ),
        "/upload": ("/upload", form, {"Content-Type": "multipart/form-data; boundary=part"}),
    }.items():
        client.time_requests(f"`POST {route}`", [request])
        wait_for_scores()
