"""Downloading a transformer from a local stand-in for the hub, which redirects as the hub does."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "c0ffee" * 6 + "abcd"
LOADING = """
import at_allennlp.plugin
from allennlp.modules.token_embedders import PretrainedTransformerEmbedder
from at_allennlp.training.building import _revisions
print(_revisions(PretrainedTransformerEmbedder("some/model")))
"""


@pytest.fixture
def hub(tiny_transformer):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = tiny_transformer / self.path.rpartition("/")[2]
            content = file.read_bytes() if file.is_file() else b""
            is_final = self.path.startswith("/cache/")
            self.send_response(404 if not content else 200 if is_final else 307)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content) if is_final else 0))
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound")
            elif not is_final:
                self.send_header("Location", f"/cache/{file.name}")
            self.end_headers()
            return content if is_final else b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_transformer_downloads_and_its_commit_is_known(hub, tmp_path):
    variables = {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
    variables |= {"HF_HUB_OFFLINE": "0", "TRANSFORMERS_OFFLINE": "0"}
    command = [sys.executable, "-c", LOADING]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.stdout.strip() == str({"some/model": COMMIT}), result.stderr
