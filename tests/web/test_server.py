import asyncio
from http.client import HTTPConnection

import pytest
from fastapi import FastAPI, Request

from cseval import InputError, review
from cseval.utils import optional_dependencies
from cseval.web.server import negotiate_language, start_server

app = FastAPI()


@app.api_route("/", methods=["GET", "POST"])
async def echo_request(request: Request):
    return [negotiate_language(request), len(await request.body())]


@pytest.fixture(scope="module")
def running_site():
    with start_server(app, max_body=1000, public_url="https://board.example/x") as running:
        yield running


def send_request(running_site, method="GET", path="/", body=None, **headers):
    connection = HTTPConnection(running_site.url.removeprefix("http://"))
    connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def test_unknown_host_is_rejected(running_site):
    for host in ("localhost:1", "[::1]:80", "127.0.0.1", "Board.Example"):
        assert send_request(running_site, Host=host).status == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80", ""):
        assert send_request(running_site, Host=host).status == 421


def test_cross_origin_posts_are_rejected(running_site):
    same_origin = [{}, {"Origin": running_site.url}, {"Origin": "https://board.example"}]
    for headers in [*same_origin, {"Sec_Fetch_Site": "same-origin"}]:
        assert send_request(running_site, "POST", **headers).status == 200
    cross_origin = [{"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}]
    for headers in [
        *cross_origin,
        {"Sec_Fetch_Site": "same-site"},
        {"Sec_Fetch_Site": "cross-site"},
    ]:
        assert send_request(running_site, "POST", **headers).status == 403
        assert send_request(running_site, "GET", **headers).status == 200


def test_oversized_body_is_rejected_without_content_length(running_site):
    assert send_request(running_site, "POST", body=b"x" * 1000).text == '["en",1000]'
    for body in (b"x" * 1001, iter([b"x" * 600] * 2)):
        response = send_request(running_site, "POST", body=body)
        assert response.status == 413 and "limit" in response.text
        assert response.getheader("x-content-type-options") == "nosniff"


def test_query_language_overrides_accept_language(running_site):
    assert "zh" in send_request(running_site, Accept_Language="fr, zh-CN;q=0.9, en;q=0.8").text
    assert "en" in send_request(running_site, path="/?lang=en", Accept_Language="zh").text
    assert "en" in send_request(running_site, path="/?lang=xx").text


def test_port_conflict_and_missing_extra_raise_input_error(running_site, monkeypatch):
    with pytest.raises(InputError, match="is taken"):
        start_server(app, port=int(running_site.url.rpartition(":")[2]))
    monkeypatch.setattr(optional_dependencies, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'cseval\[web\]'"):
        review()


def test_server_starts_inside_running_event_loop(capsys):
    async def run_notebook_cell():
        with start_server(app) as running_site:
            return running_site.url, send_request(running_site).status

    url, status = asyncio.run(run_notebook_cell())
    assert status == 200 and url in capsys.readouterr().err
