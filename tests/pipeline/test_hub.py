"""The real huggingface_hub client, against a stand-in for the Hub on loopback."""

import base64
import hashlib
import json
import os
import subprocess
import sys

from tests.support.stand_in import QuietHandler, stand_in

COMMIT = "a" * 40
SCRIPT = """
from rlmonitor.pipeline import EpisodeStatistics, Pipeline, Transition
from rlmonitor.schema.errors import BadInput

pipeline = Pipeline([EpisodeStatistics("pole")], name="shared")
pipeline(Transition(reward=2.5))
pipeline.push_to_hub("team/steps")
loaded = Pipeline.load("hf://team/steps")
print(loaded.name, loaded[0].prefix, loaded[0].state_dict()["returns"])
try:
    Pipeline.load("hf://team/absent")
except BadInput as error:
    print(error)
"""


class Hub(QuietHandler):
    def reply(self, content, status=200):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def do_POST(self):
        body = self.read_body()
        url = f"http://{self.headers['Host']}/team/steps"
        if self.path.endswith("/repos/create"):
            self.server.created = json.loads(body)
            self.reply({"url": url})
        elif "/preupload/" in self.path:
            files = json.loads(body)["files"]
            self.reply({"files": [each | {"uploadMode": "regular", "shouldIgnore": False} for each in files]})
        else:
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            self.server.files |= {each["path"]: base64.b64decode(each["content"]) for each in files}
            self.reply({"commitUrl": f"{url}/commit/{COMMIT}", "commitOid": COMMIT})

    def do_GET(self):
        files = self.server.files
        if "team/steps" not in self.path:
            self.reply({"error": "Repository not found"}, 404)
        elif "/resolve/" in self.path:
            self.reply(files[self.path.rpartition("/")[2]])
        elif "/tree/" in self.path:
            listing = [(name, len(data), hashlib.sha1(data).hexdigest()) for name, data in files.items()]
            self.reply([{"type": "file", "path": name, "size": size, "oid": oid} for name, size, oid in listing])
        else:
            self.reply({"id": "team/steps", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]})

    do_HEAD = do_GET


def test_pushes_privately_and_loads_back(tmp_path):
    with stand_in(Hub, files={}) as hub:
        env = {name: value for name, value in os.environ.items() if not name.upper().endswith("_PROXY")}
        env = {name: value for name, value in env.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_TOKEN": "test"}
        env |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        result = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True)
    assert result.stdout.startswith("shared pole [2.5]\nthe Hugging Face Hub failed for hf://team/absent"), (
        result.stderr
    )
    assert sorted(hub.files) == ["pipeline.json", "step_0.safetensors"]
    assert hub.created.get("private") or hub.created.get("visibility") == "private"
