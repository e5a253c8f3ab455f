"""Tiny Diffusers pipelines, from the `script` command to a picture and a recorded run."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.real.downloads import HERE, output_of, python
from tests.real.journey import counted_run, rehearse, write_script
from tests.real.neuron import run_on_neuron
from trainium_support.service.folders.local_pipeline import PAINTERS


@pytest.fixture(scope="module")
def pipelines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    output_of(HERE / "tiny_sequences.py", folder, "pipelines")
    return folder


def made_small(script):
    return script.replace("\nSTEPS = None", "\nSTEPS = 2").replace("\nPIXELS = None", "\nPIXELS = 16")


def size_of(png):
    content = png.read_bytes()
    assert content.startswith(b"\x89PNG")
    return int.from_bytes(content[16:20]), int.from_bytes(content[20:24])


class OneRepository(BaseHTTPRequestHandler):
    """A Hub whose every model has the server's `files`. It notes which were `fetched`."""

    def do_GET(self):
        path, files = urlsplit(self.path).path, self.server.files
        if "/resolve/" in path:
            name = path.split("/", 5)[5]
            body = files[name]
            self.server.fetched.add(name)
        elif "/tree/" in path:
            entries = [{"type": "file", "path": name, "size": len(files[name]), "oid": "0" * 40} for name in files]
            body = json.dumps(entries).encode()
        else:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "acme/paint", "sha": "a" * 40, "siblings": siblings}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


def test_a_rehearsal_from_the_hub_fetches_one_copy_and_replaces_no_file(pipelines, tmp_path):
    model = pipelines / "stable-diffusion"
    needed = {str(file.relative_to(model)): file.read_bytes() for file in model.rglob("*") if file.is_file()}
    spare = ["all.safetensors", "unet/diffusion_pytorch_model.fp16.safetensors", "unet/diffusion_pytorch_model.bin"]
    write_script(model, tmp_path)
    (tmp_path / "picture.png").write_text("mine")
    with ThreadingHTTPServer(("127.0.0.1", 0), OneRepository) as hub:
        hub.files, hub.fetched = needed | dict.fromkeys(spare, b"spare"), set()
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0"}
        variables["HF_HOME"] = str(tmp_path)
        done = python("run.py", "--cpu", "--model", "acme/paint", cwd=tmp_path, variables=variables)
        hub.shutdown()
    assert (done.returncode, hub.fetched) == (0, set(needed)), done.stderr
    lines = done.stdout.splitlines()
    assert lines[-1].endswith("picture-2.png") and "Graphs compiled: 1" in lines
    assert (size_of(tmp_path / "picture-2.png"), (tmp_path / "picture.png").read_text()) == ((16, 16), "mine")


def test_a_transformer_with_only_half_precision_weights_paints_on_the_chip(pipelines, tmp_path):
    model = pipelines / "flux"
    (tmp_path / "prompts").write_text(f"a cat\n{'a' * 100}\n")  # too long for CLIP, but T5 reads it whole
    for name in ("out.png", "out-2.png"):
        (tmp_path / name).write_text("mine")
    options = ["--input", tmp_path / "prompts", "--output", tmp_path / "out.png"]
    _, row = counted_run(model, made_small(write_script(model, tmp_path)), tmp_path, *options)
    assert (row["library"], row["graphs"], row["item"]) == ("diffusers", 3, "16 x 16 pixels in 2 steps")
    assert row["items_per_s"] > 0
    assert size_of(tmp_path / "out.png") == size_of(tmp_path / "out-3.png") == (16, 16)
    assert (tmp_path / "out-2.png").read_text() == "mine"


def test_another_picture_than_the_cpus_fails(pipelines, tmp_path):
    script = made_small(write_script(pipelines / "stable-diffusion", tmp_path))
    outcome = run_on_neuron(script, warm=True, wrong_from=1)
    assert outcome.code == 1 and "differs from the CPU's: the last denoising step" in outcome.lines[-1]


def test_a_prompt_is_never_cut(pipelines, tmp_path):
    code, lines = rehearse(write_script(pipelines / "stable-diffusion", tmp_path), "--prompt", "a" * 76)
    assert code == 1 and "78 tokens" in lines[-1] and "77" in lines[-1]


def test_a_part_with_missing_tensors_fails(pipelines, tmp_path):
    model = shutil.copytree(pipelines / "stable-diffusion", tmp_path / "model")
    config = model / "text_encoder/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 2}))
    code, lines = rehearse(write_script(model, tmp_path))
    assert code == 1 and "text_encoder are incomplete" in lines[-1]


def test_diffusers_calls_each_of_our_painters_text_to_image(pipelines):
    assert {f"{name}Pipeline" for name in PAINTERS} <= set((pipelines / "text-to-image.txt").read_text().split())
