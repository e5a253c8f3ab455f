"""The running server: its tools through their real clients, and the doors that must stay shut."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from gradio_client import Client
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from tests.support.server import ROOT, environment

TOOLS = ["search_models", "look_up_model", "compare_stacks", "list_stacks"]


def test_mcp(sample_server):
    async def talk():
        address = f"{sample_server.url}/gradio_api/mcp/"
        async with streamable_http_client(address) as (read, write, _), ClientSession(read, write) as session:
            await session.initialize()
            calls = [{"query": "qwen3 8b"}, {"model": "sample/Qwen3-8B", "include_script": True}, {}, {}]
            replies = [await session.call_tool(name, call) for name, call in zip(TOOLS, calls, strict=True)]
            return (await session.list_tools()).tools, [json.loads(reply.content[0].text) for reply in replies]

    with ThreadPoolExecutor(1) as thread:  # Playwright may be running a loop on this one
        tools, (found, model, compared, stacks) = thread.submit(asyncio.run, talk()).result()
    assert [tool.name for tool in tools] == TOOLS
    assert all(len(tool.description) > 60 for tool in tools)
    assert all(field["description"] for tool in tools for field in tool.inputSchema["properties"].values())
    assert found["rows"][0]["model_id"] == "sample/Qwen3-8B"
    assert model["run_py"] == sample_server.http.get("/api/v1/run.py?model=sample/Qwen3-8B").text
    assert compared == sample_server.http.get("/api/v1/compare").json()
    assert len(stacks["stacks"]) == 4


def test_gradio_client(sample_server):
    client = Client(sample_server.url, verbose=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == [f"/{name}" for name in TOOLS]
    found = json.loads(client.predict("sample/Qwen3-8B", api_name="/look_up_model"))
    assert found == sample_server.http.get("/api/v1/model?model=sample/Qwen3-8B").json()
    assert "Unknown stack" in json.loads(client.predict(from_stack="x", api_name="/compare_stacks"))["detail"]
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


def test_a_tool_takes_no_file(sample_server, tmp_path):
    (tmp_path / "secret").write_text("sample/Qwen3-8B")
    file = {"path": str(tmp_path / "secret"), "meta": {"_type": "gradio.FileData"}}
    reply = sample_server.http.post("/gradio_api/run/look_up_model", json={"data": [file, "", False]})
    assert "Qwen3" not in reply.text and "site-packages" not in reply.text and "/gradio/" not in reply.text


@pytest.mark.parametrize("path", ["/", "/config", "/gradio_api/info", "/gradio_api/mcp/schema", "/api/v1/status"])
def test_no_reply_names_a_path_of_the_server(sample_server, path):
    reply = sample_server.http.get(path)
    assert reply.is_success and str(ROOT) + "/" not in reply.text and sys.prefix + "/" not in reply.text


@pytest.mark.parametrize(
    ("path", "size"), [("/ui/check", 1_000_001), ("/ui/explain", 100_001), ("/gradio_api/run/list_stacks", 100_001)]
)
def test_large_bodies_are_refused(sample_server, path, size):
    reply = sample_server.http.post(path, content=b"x" * size)
    assert reply.status_code == 413 and "limit" in reply.json()["detail"]
    assert sample_server.http.post(path, content=iter([b"x" * size])).status_code in (411, 413)


def test_a_taken_port_is_a_clear_error(sample_server, home):
    command = [sys.executable, "app.py", "--sample", "--port", str(sample_server.port)]
    done = subprocess.run(command, env=environment(home), cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "already in use" in done.stderr
