"""A loopback server that speaks enough of the Hub's protocol for the real client to load and push datasets.

    from hub_standin import hub  # noqa: F401

    def test_it(hub):
        hub.add("acme/reviews", {"train.csv": "text\\nfine\\n"})

The fixture points this process at the server, and sets the variables that do so in a subprocess (also in `hub.env`).
"""

import base64
import hashlib
import json
import re
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

USER = "ada"
WRITE_TOKEN = "hf_standin_write"
READ_TOKEN = "hf_standin_read"
PAGE = 50


class Refusal(Exception):
    def __init__(self, status, code="", message=""):
        self.status, self.headers = status, {"X-Error-Code": code, "X-Error-Message": message or code}


@dataclass
class Repo:
    id: str
    private: bool = False
    gated: bool = False
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)

    @property
    def files(self):
        return self.commits[self.refs["main"]]

    def commit(self, files, ref="main"):
        files = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
        digests = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
        sha = hashlib.sha1(repr((self.id, len(self.commits), digests)).encode()).hexdigest()
        self.commits[sha], self.refs[ref] = files, sha
        return sha

    def resolve(self, revision):
        sha = self.refs.get(revision, revision)
        if sha not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha


class Hub(ThreadingHTTPServer):
    """`fault` may be "503", "hang", "drop" or "portal", and hits the paths that contain `fault_on`."""

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.redirects, self.blobs = {}, {}, {}
        self.requests, self.bytes_sent = [], 0
        self.fault, self.fault_on, self.closing = None, "", threading.Event()
        self.env = {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_DATASETS_CACHE": str(home / "datasets"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_TOKEN": "",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }

    def add(self, repo_id, files, *, ref="main", **flags):
        """Commit `files` (path -> text or bytes) as the whole content of `ref`. Returns the commit."""
        return self.repos.setdefault(repo_id, Repo(repo_id, **flags)).commit(files, ref)

    def fetched(self):
        """The files of which any bytes were asked for."""
        found = (re.fullmatch(r"GET /datasets/.*/resolve/[^/]+/(.*)", request) for request in self.requests)
        return {unquote(match[1]) for match in found if match}

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self):
        hub, url = self.server, urlsplit(self.path)
        hub.requests.append(f"{self.command} {url.path}")
        self.query = parse_qs(url.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        fault = hub.fault if hub.fault_on in url.path else None
        if fault == "hang":
            hub.closing.wait()
        elif fault in ("503", "portal"):
            self.send(b"<html>Please wait</html>", 503 if fault == "503" else 200)
        elif fault != "drop":
            try:
                self.route(url.path)
            except Refusal as refusal:
                self.send({"error": refusal.headers["X-Error-Message"]}, refusal.status, refusal.headers)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def send(self, content, status=200, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        kind = "application/octet-stream" if isinstance(content, bytes) else "application/json"
        for name, value in {"Content-Length": len(data), "Content-Type": kind, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.server.bytes_sent += len(data)
            self.wfile.write(data)

    def route(self, path):
        if self.token not in ("", WRITE_TOKEN, READ_TOKEN):
            raise Refusal(401, message="Invalid credentials in Authorization header")
        repo = r"([^/]+/[^/]+?)"
        for pattern, action in [
            (r"/api/repos/create", self.create),
            (r"/api/validate-yaml", lambda: self.send({})),
            (r"/lfs/(\w+)", self.store),
            (rf"/datasets/{repo}/resolve/([^/]+)/(.+)", self.file),
            (rf"/datasets/{repo}\.git/info/lfs/objects/batch", self.batch),
            (rf"/api/datasets/{repo}/refs", self.refs),
            (rf"/api/datasets/{repo}/tree/([^/]+)/?(.*)", self.tree),
            (rf"/api/datasets/{repo}/paths-info/([^/]+)", self.paths_info),
            (rf"/api/datasets/{repo}/preupload/main", self.preupload),
            (rf"/api/datasets/{repo}/commit/main", self.commit),
            (r"/api/datasets/(.+?)/revision/([^/]+)", self.info),
            (r"/api/datasets/(.+)", self.info),
        ]:
            if match := re.fullmatch(pattern, path):
                return action(*map(unquote, match.groups()))
        raise Refusal(404)

    def repo(self, repo_id, write=False):
        repo = self.server.repos.get(repo_id)
        if repo is None or (repo.private and not self.token):
            raise Refusal(404 if self.token else 401, "RepoNotFound")
        if write:
            self.may_write(repo_id)
        return repo

    def may_write(self, repo_id):
        if self.token != WRITE_TOKEN or not repo_id.startswith(f"{USER}/"):
            raise Refusal(403 if self.token else 401, message="You don't have the rights")

    def info(self, repo_id, revision="main"):
        if moved := self.server.redirects.get(repo_id):
            return self.send(b"", 307, {"Location": self.path.replace(f"datasets/{repo_id}", f"datasets/{moved}", 1)})
        repo = self.repo(repo_id)
        self.send({"id": repo.id, "sha": repo.resolve(revision), "private": repo.private, "gated": repo.gated})

    def refs(self, repo_id):
        refs = [{"name": name, "ref": name, "targetCommit": sha} for name, sha in self.repo(repo_id).refs.items()]
        branches = [ref for ref in refs if not ref["name"].startswith("refs/")]
        self.send({"branches": branches, "tags": [], "converts": [ref for ref in refs if ref not in branches]})

    def entries(self, repo_id, revision):
        repo = self.repo(repo_id)
        found = {}
        for name, data in repo.commits[repo.resolve(revision)].items():
            found[name] = {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            while name := name.rpartition("/")[0]:
                found[name] = {"type": "directory", "path": name, "size": 0, "oid": "0" * 40}
        return dict(sorted(found.items()))

    def tree(self, repo_id, revision, folder):
        entries, prefix = self.entries(repo_id, revision), f"{folder}/" if folder else ""
        if folder and entries.get(folder, {}).get("type") != "directory":
            raise Refusal(404, "EntryNotFound")
        deep = self.query.get("recursive", [""])[0].lower() == "true"
        found = [
            e for name, e in entries.items() if name.startswith(prefix) and (deep or "/" not in name[len(prefix) :])
        ]
        end = int(self.query.get("cursor", ["0"])[0]) + PAGE
        link = f'<{self.server.url}{urlsplit(self.path).path}?recursive={deep}&cursor={end}>; rel="next"'
        self.send(found[end - PAGE : end], headers={"Link": link} if end < len(found) else None)

    def paths_info(self, repo_id, revision):
        entries = self.entries(repo_id, revision)
        self.send([entries[name] for name in parse_qs(self.body.decode()).get("paths", ()) if name in entries])

    def file(self, repo_id, revision, name):
        repo = self.repo(repo_id)
        if repo.gated and self.token != WRITE_TOKEN and name != "README.md":
            raise Refusal(403 if self.token else 401, "GatedRepo")
        sha = repo.resolve(revision)
        if (data := repo.commits[sha].get(name)) is None:
            return self.send(b"", 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        headers = {"X-Repo-Commit": sha, "ETag": f'"{hashlib.sha1(data).hexdigest()}"', "Accept-Ranges": "bytes"}
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
            return self.send(
                data[start : last + 1], 206, {**headers, "Content-Range": f"bytes {start}-{last}/{len(data)}"}
            )
        self.send(data, headers=headers)

    def create(self):
        asked = json.loads(self.body)
        repo_id = f"{asked['organization'] or USER}/{asked['name']}"
        self.may_write(repo_id)
        exists = repo_id in self.server.repos
        if not exists:
            self.server.add(repo_id, {".gitattributes": ""}, private=asked.get("visibility") == "private")
        self.send({"url": f"{self.server.url}/datasets/{repo_id}"}, 409 if exists else 200)

    def preupload(self, repo_id):
        self.repo(repo_id, write=True)
        modes = {
            f["path"]: "lfs" if f["path"].endswith(".parquet") else "regular" for f in json.loads(self.body)["files"]
        }
        self.send(
            {"files": [{"path": name, "uploadMode": mode, "shouldIgnore": False} for name, mode in modes.items()]}
        )

    def batch(self, repo_id):
        self.repo(repo_id, write=True)
        objects = json.loads(self.body)["objects"]
        for item in objects:
            item["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{item['oid']}"}}
        self.send({"transfer": "basic", "objects": objects})

    def store(self, oid):
        self.server.blobs[oid] = self.body
        self.send({})

    def commit(self, repo_id):
        repo = self.repo(repo_id, write=True)
        files = dict(repo.files)
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        sha = repo.commit(files)
        self.send({"commitUrl": f"{self.server.url}/datasets/{repo_id}/commit/{sha}", "commitOid": sha})


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """An empty Hub and empty Hugging Face caches, with nobody logged in. Set HF_TOKEN to WRITE_TOKEN to push."""
    import datasets
    from huggingface_hub import HfFileSystem, constants

    server = Hub(tmp_path_factory.mktemp("hf"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
    # Both libraries read their variables once, on import.
    for module, name, value in [
        (constants, "ENDPOINT", server.url),
        (constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"),
        (constants, "HF_HUB_CACHE", server.env["HF_HUB_CACHE"]),
        (constants, "HF_TOKEN_PATH", server.env["HF_TOKEN_PATH"]),
        (constants, "HF_HUB_OFFLINE", False),
        (constants, "HF_HUB_DISABLE_XET", True),
        (constants, "HF_HUB_DISABLE_TELEMETRY", True),
        (datasets.config, "HF_ENDPOINT", server.url),
        (datasets.config, "HF_HUB_OFFLINE", False),
        (datasets.config, "HF_DATASETS_CACHE", server.env["HF_DATASETS_CACHE"]),
        (datasets.config, "DOWNLOADED_DATASETS_PATH", server.env["HF_DATASETS_CACHE"] + "/downloads"),
        (datasets.config, "USE_PARQUET_EXPORT", False),
    ]:
        monkeypatch.setattr(module, name, value)
    HfFileSystem.clear_instance_cache()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()
