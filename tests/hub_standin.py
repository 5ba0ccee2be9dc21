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
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import standin_services as services

from wall_e_core.sources.hub.background import THREAD_NAME

USER = "ada"
WRITE_TOKEN = "hf_standin_write"
READ_TOKEN = "hf_standin_read"
PAGE = 50


class Refusal(Exception):
    def __init__(self, status, code="", message="", headers=None):
        self.status = status
        self.headers = {"X-Error-Code": code, "X-Error-Message": message or code, **(headers or {})}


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
    """Set its attributes to make it behave as the Hub does on a bad day, or as a mirror does.

    `fault` may be "503", "hang", "drop", "portal" or "403", and hits the paths that contain `fault_on`.
    """

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # The same server under another name, which the client takes for another host.
        self.other_url = f"http://localhost:{self.server_port}"
        self.is_mirror = False
        """A mirror leaves out X-Error-Code, and links a listing's next page to another host."""
        self.uses_xet = False
        self.claimed_sizes = {}
        """File name -> the size that listings give."""
        self.before = lambda request: None
        """Called with each request, such as "GET /api/...", before it is answered."""
        self.refusals, self.limit_on, self.limit_headers = 0, "", {}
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
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_XET_CACHE": str(home / "xet"),
        }

    def add(self, repo_id, files, *, ref="main", **flags):
        """Commit `files` (path -> text or bytes) as the whole content of `ref`. Returns the commit."""
        return self.repos.setdefault(repo_id, Repo(repo_id, **flags)).commit(files, ref)

    def rate_limit(self, *, requests, seconds, on="", header="RateLimit"):
        """Answer 429 to the next `requests` whose path contains `on`."""
        value = f'"resolvers";r=0;t={seconds}' if header == "RateLimit" else seconds
        self.refusals, self.limit_on, self.limit_headers = requests, on, {header: value}

    def fetched(self):
        """The files of which any bytes were asked for."""
        found = (re.fullmatch(r"GET (?:/cdn)?/datasets/.*/resolve/[^/]+/(.*)", request) for request in self.requests)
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
        hub.before(f"{self.command} {url.path}")
        fault = hub.fault if hub.fault_on in url.path else None
        if fault == "hang":
            hub.closing.wait()
            self.send(b"", 410)
        elif fault in ("503", "403", "portal"):
            self.send(b"<html>Please wait</html>", 200 if fault == "portal" else int(fault))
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
            if not (self.server.is_mirror and name == "X-Error-Code"):
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.server.bytes_sent += len(data)
            self.wfile.write(data)

    def route(self, path):
        hub = self.server
        if self.headers["Host"] in hub.other_url:
            return self.route_elsewhere(path)
        if hub.refusals and hub.limit_on in path:
            hub.refusals -= 1
            raise Refusal(429, message="Too many requests", headers=hub.limit_headers)
        if self.token not in ("", WRITE_TOKEN, READ_TOKEN):
            raise Refusal(401, message='User Access Token "laptop" is expired')
        repo = r"([^/]+/[^/]+?)"
        for pattern, action in [
            (r"/api/repos/create", self.create),
            (r"/api/validate-yaml", self.validate),
            (r"/lfs/(\w+)", self.store),
            (rf"/datasets/{repo}/resolve/([^/]+)/(.+)", self.file),
            (rf"/datasets/{repo}\.git/info/lfs/objects/batch", self.batch),
            (rf"/api/datasets/{repo}/refs", self.refs),
            (rf"/api/datasets/{repo}/tree/([^/]+)/?(.*)", self.tree),
            (rf"/api/datasets/{repo}/paths-info/([^/]+)", self.paths_info),
            (rf"/api/datasets/{repo}/preupload/main", self.preupload),
            (rf"/api/datasets/{repo}/commit/main", self.commit),
            (rf"/api/datasets/{repo}/xet-(?:read|write)-token/.+", self.xet_token),
            (rf"/api/models/{repo}/tree/([^/]+)/?(.*)", self.tree),
            (r"/api/(?:datasets|models)/(.+?)/revision/([^/]+)", self.info),
            (r"/api/(?:datasets|models)/(.+)", self.info),
            (rf"/{repo}/resolve/([^/]+)/(.+)", self.file),
        ]:
            if match := re.fullmatch(pattern, path):
                return action(*map(unquote, match.groups()))
        raise Refusal(404)

    def route_elsewhere(self, path):
        """The other host holds the content of large files, and none of the API."""
        hub = self.server
        if self.token in (WRITE_TOKEN, READ_TOKEN):
            raise Refusal(400, message="The user's token left the Hub")
        if match := re.fullmatch(r"/cdn/datasets/(.+?)/resolve/(\w+)/(.+)", path):
            return self.send_range(hub.repos[match[1]].commits[match[2]][unquote(match[3])], {})
        if match := re.fullmatch(r"/v1/reconstructions/(\w+)", path):
            data = hub.blobs[match[1]]
            if int(re.search(r"\d+", self.headers.get("Range", "0"))[0]) >= len(data):
                raise Refusal(416)
            return self.send(services.reconstruction(data, f"{hub.other_url}/xorbs/{match[1]}"))
        if match := re.fullmatch(r"/xorbs/(\w+)", path):
            return self.send_range(services.xorb(hub.blobs[match[1]]), {})
        raise Refusal(404)

    def xet_token(self, repo_id):
        expires = int(time.time()) + 3600
        headers = {"X-Xet-Cas-Url": self.server.other_url, "X-Xet-Access-Token": "x", "X-Xet-Token-Expiration": expires}
        self.send({"casUrl": self.server.other_url, "accessToken": "x", "exp": expires}, headers=headers)

    def validate(self):
        errors = services.card_errors(json.loads(self.body)["content"])
        if errors and self.headers["Accept"] == "text/plain":
            return self.send("\n".join(errors).encode(), 400)
        self.send({"errors": [{"message": error} for error in errors]}, 400 if errors else 200)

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
            size = self.server.claimed_sizes.get(name, len(data))
            found[name] = {"type": "file", "path": name, "size": size, "oid": hashlib.sha1(data).hexdigest()}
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
        host = self.server.other_url if self.server.is_mirror else self.server.url
        link = f'<{host}{urlsplit(self.path).path}?recursive={deep}&cursor={end}>; rel="next"'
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
        etag = hashlib.sha1(f"{sha}/{name}".encode()).hexdigest()
        headers = {"X-Repo-Commit": sha, "ETag": f'"{etag}"', "Accept-Ranges": "bytes"}
        if not name.endswith(".parquet"):
            return self.send_range(data, headers)
        # Large files are elsewhere, and the redirect describes them.
        hub = self.server
        headers |= {"X-Linked-Etag": headers.pop("ETag"), "X-Linked-Size": len(data)}
        if hub.uses_xet:
            hub.blobs[services.xet_hash(data)] = data
            headers["X-Xet-Hash"] = services.xet_hash(data)
            headers["X-Xet-Refresh-Route"] = f"{hub.url}/api/datasets/{repo_id}/xet-read-token/{sha}"
        self.send(b"", 302, {**headers, "Location": f"{hub.other_url}/cdn/datasets/{repo_id}/resolve/{sha}/{name}"})

    def send_range(self, data, headers):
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


def end_of_abandoned_calls():
    """Wait for the threads that a cancel or a timeout left behind. Returns whether they all ended."""
    threads = [thread for thread in threading.enumerate() if thread.name == THREAD_NAME]
    for thread in threads:
        thread.join(20)
    return not any(thread.is_alive() for thread in threads)


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """An empty Hub and empty Hugging Face caches, with nobody logged in. Set HF_TOKEN to WRITE_TOKEN to push."""
    import datasets
    from huggingface_hub import HfFileSystem, constants, hf_api
    from transformers.utils import hub as transformers_hub

    server = Hub(tmp_path_factory.mktemp("hf"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
    # The libraries read their variables once, on import.
    for module, name, value in [
        (constants, "ENDPOINT", server.url),
        (hf_api.api, "endpoint", server.url),
        (transformers_hub, "_hf_api", None),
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
    # A call that was given up would go on to retry, and close the session that the next test uses.
    end_of_abandoned_calls()
    server.shutdown()
    server.server_close()


@pytest.fixture
def xet_hub(hub, monkeypatch):
    """The Hub with its Parquet files in Xet storage."""
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    hub.uses_xet = True
    return hub
