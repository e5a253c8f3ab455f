"""The running server: its tools through their real clients, and the doors that must stay shut."""

import asyncio
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from gradio_client import Client
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from tests.support.server import ROOT, Server, environment
from trainium_support.domain import limits

TOOLS = [
    *("search_models", "look_up_model", "compare_stacks", "list_stacks"),
    *("explain_error", "check_models", "match_environment", "plan_memory", "plan_fleet"),
]
PERMISSION = "access-control-allow-origin"


CHUNKED = b"POST /api/v1/explain HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"


def over_mcp(server, calls):
    """The tools, and the reply to each call."""

    async def talk():
        address = f"{server.url}/gradio_api/mcp/"
        async with streamable_http_client(address) as (read, write, _), ClientSession(read, write) as session:
            await session.initialize()
            return (await session.list_tools()).tools, [await session.call_tool(*call) for call in calls]

    with ThreadPoolExecutor(1) as thread:  # Playwright may be running a loop on this one
        return thread.submit(asyncio.run, talk()).result()


@pytest.mark.parametrize("start", [b"GET /?q=", b"GET / HTTP/1.1\r\nX: ", CHUNKED + b"0\r\nX: "])
def test_an_address_or_header_with_no_end_is_refused(sample_server, start):
    with socket.create_connection(("127.0.0.1", sample_server.port), timeout=20) as connection:
        connection.sendall(start)
        with suppress(ConnectionError):  # which is a refusal too
            for _ in range(100):
                connection.sendall(b"x" * limits.HEADER_BYTES)
            while connection.recv(65_536):
                pass
    assert sample_server.http.post("/api/v1/explain", content="Killed\n" * 100_000).status_code == 200


def test_mcp(sample_server):
    calls = [{"query": "qwen3 8b"}, {"model": "sample/Qwen3-8B", "include_script": True}, {}, {}]
    calls += [{"log": "EOOM001"}, {"models": "sample/Qwen3-8B"}, {"packages": "transformers==5.22.2"}]
    calls += [{"model": "sample/Qwen3-8B", "context": 4096}, {"models": "sample/Qwen3-8B", "price": "trn2.3xlarge=2"}]
    tools, replies = over_mcp(sample_server, list(zip(TOOLS, calls, strict=True)))
    assert not any(reply.isError for reply in replies)
    found, model, compared, stacks, *posted, plan, fleet = (json.loads(reply.content[0].text) for reply in replies)
    for route, call, answer in zip(("explain", "check", "match"), calls[4:7], posted, strict=True):
        assert answer == sample_server.http.post(f"/api/v1/{route}", content=next(iter(call.values()))).json()
    assert [tool.name for tool in tools] == TOOLS
    assert all(len(tool.description) > 60 for tool in tools)
    assert all(field["description"] for tool in tools for field in tool.inputSchema["properties"].values())
    assert found["rows"][0]["model_id"] == "sample/Qwen3-8B"
    assert model["run_py"] == sample_server.http.get("/api/v1/run.py?model=sample/Qwen3-8B").text
    assert compared == sample_server.http.get("/api/v1/compare").json()
    assert len(stacks["stacks"]) == 4
    assert plan == sample_server.http.get("/api/v1/plan?model=sample/Qwen3-8B&context=4k").json()
    assert fleet == sample_server.http.post("/api/v1/plan?price=trn2.3xlarge=2", content="sample/Qwen3-8B").json()


def test_a_tool_names_an_argument_that_it_does_not_use(sample_server):
    _, [reply] = over_mcp(sample_server, [("look_up_model", {"model": "sample/Qwen3-8B", "stack_id": "2.28"})])
    assert reply.isError and all(
        name in json.loads(reply.content[0].text)["detail"] for name in ("“stack_id”", " stack?")
    )


def test_own_runs_are_kept_from_other_sites(sample_server, home, tmp_path):
    (tmp_path / "runs.csv").write_text("model_id,result,neuronx_cc,library_version\nours/secret,FAIL,2.29,5.24\n")
    options = "--sample", "--runs", tmp_path / "runs.csv", "--allow-host", "Models.Corp.example"
    origin = {"Origin": "http://localhost:3000"}
    assert sample_server.http.get("/api/v1/models", headers=origin | {"Host": "a.example"}).headers[PERMISSION] == "*"
    with Server(environment(home), *options) as server:
        server.settled()
        for path in ("/", "/api/v1/models", "/ui/page", "/gradio_api/info", "/gradio_api/mcp/schema"):
            for host, status in {
                "localhost:1": 200,
                "[::1]": 200,
                "models.corp.example:80": 200,
                "a.example": 400,
            }.items():
                reply = server.http.get(path, headers=origin | {"Host": host})
                assert (reply.status_code, reply.headers.get(PERMISSION)) == (status, None), (path, host)
        preflight = origin | {"Access-Control-Request-Method": "POST"}
        assert PERMISSION not in server.http.options("/gradio_api/mcp/", headers=preflight).headers


def test_mcp_marks_a_refusal_as_an_error_and_keeps_its_json(sample_server):
    _, [reply] = over_mcp(sample_server, [("compare_stacks", {"from_stack": "x"})])
    expected = sample_server.http.get("/api/v1/compare?from=x").json() | {"source": "sample"}
    assert reply.isError and json.loads(reply.content[0].text) == expected


def test_search_takes_the_filters_of_its_route(sample_server):
    filters = [{"max_parameters": "9B"}, {"license": "mit"}, {"gated": True}, {"chat": False}, {"result": "fail"}]
    filters += [{"instance": "trn2.3xlarge"}, {"task": "image-text-to-text"}]
    _, replies = over_mcp(sample_server, [("search_models", {"query": ""} | each) for each in filters])
    for each, reply in zip(filters, replies, strict=True):
        expected = sample_server.http.get("/api/v1/models", params={"view": "all", "limit": 10} | each).json()
        assert json.loads(reply.content[0].text) == expected


def test_a_plain_call_may_leave_out_optional_arguments(sample_server):
    reply = sample_server.http.post("/gradio_api/run/search_models", json={"data": ["qwen3 8b", "all", "", 1]})
    assert [found["model_id"] for found in json.loads(reply.json()["data"][0])["rows"]] == ["sample/Qwen3-8B"]


def test_gradio_client(sample_server):
    client = Client(sample_server.url, verbose=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == [f"/{name}" for name in TOOLS]
    found = json.loads(client.predict("sample/Qwen3-8B", api_name="/look_up_model"))
    assert found == sample_server.http.get("/api/v1/model?model=sample/Qwen3-8B").json()
    assert (
        "no results for the versions “x”"
        in json.loads(client.predict(from_stack="x", api_name="/compare_stacks"))["detail"]
    )
    client.close()


def test_gradios_file_upload_and_proxy_routes_are_shut(sample_server, tmp_path):
    (tmp_path / "secret").write_text("secret")
    own = f"{sample_server.url}/api/v1/status"
    for path in (
        *(
            f"/gradio_api/{route}{target}"
            for route in ("file=", "file/", "proxy=")
            for target in (tmp_path / "secret", own)
        ),
        *("/gradio_api/deep_link?session_hash=x", "/?deep_link=x", "/config?deep%5Flink=x", "/monitoring"),
        *("/static/%2e%2e/%2e%2e/routes.py", "/assets/..%2findex.html", "/gradio_api/vibe-code", "/openapi.json"),
    ):
        reply = sample_server.http.get(path)
        assert (reply.status_code, reply.json()) == (404, {"detail": "Not found."}), path
    assert sample_server.http.post("/gradio_api/upload", files={"files": b"x"}).status_code == 404


@pytest.mark.parametrize(("tool", "rest"), [("look_up_model", ["", False]), ("check_models", [""])])
def test_a_tool_takes_no_file(sample_server, tmp_path, tool, rest):
    def call(first):
        return sample_server.http.post(f"/gradio_api/run/{tool}", json={"data": [first, *rest]})

    (tmp_path / "secret").write_text("sample/Qwen3-8B")
    assert '"PASS"' in call("sample/Qwen3-8B").json()["data"][0]
    as_file = call({"path": str(tmp_path / "secret"), "meta": {"_type": "gradio.FileData"}})
    assert (as_file.status_code, as_file.json()) == (500, {"error": None})  # Gradio refuses it before the tool runs
    as_path = json.loads(call(str(tmp_path / "secret")).json()["data"][0])
    assert as_path.keys() == {"source", "detail"} and "model id" in as_path["detail"]


@pytest.mark.parametrize("path", ["/", "/config", "/gradio_api/info", "/gradio_api/mcp/schema", "/api/v1/status"])
def test_no_reply_names_a_path_of_the_server(sample_server, path):
    reply = sample_server.http.get(path)
    assert reply.is_success and str(ROOT) + "/" not in reply.text and sys.prefix + "/" not in reply.text


@pytest.mark.parametrize(
    ("path", "size"),
    [
        ("/ui/check", limits.LIST_BYTES + 1),
        ("/ui/explain", limits.LOG_BYTES + 1),
        ("/api/v1/explain", limits.LOG_BYTES + 1),
        ("/gradio_api/run/list_stacks", limits.REQUEST_BYTES + 1),
    ],
)
def test_large_bodies_are_refused(sample_server, path, size):
    reply = sample_server.http.post(path, content=b"x" * size)
    assert reply.status_code == 413 and "limit" in reply.json()["detail"]
    assert sample_server.http.post(path, content=iter([b"x" * size])).status_code in (411, 413)


def test_a_taken_port_is_a_clear_error(sample_server, home):
    command = [sys.executable, "app.py", "--sample", "--port", str(sample_server.port)]
    done = subprocess.run(command, env=environment(home), cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "already in use" in done.stderr
