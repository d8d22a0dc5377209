"""Archives, downloads and data sets. The web server is the test's own, on loopback."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pytest
import stamina
from pyarrow import parquet

from hopperline.data.licenses import is_permissive
from hopperline.recipe.loading import load_recipe

from driving import rows, run, write_files
from programs import FIXED, distinct

MIT = "MIT License\n\nPermission is hereby granted, free of charge, to any person"
FILES = {"LICENSE": MIT, "src/a.cbl": FIXED, "src/b.cbl": distinct(1)}
TABLE = [{"content": distinct(n), "path": f"p{n}.cbl", "repo_name": "o/r", "license": "MIT"} for n in range(3)]
TOKEN = "not-a-real-token"


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def tarred(files, links=()):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for name, text in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(text)
            archive.addfile(header, io.BytesIO(text.encode()))
        for name, target in links:
            header = tarfile.TarInfo(name)
            header.type, header.linkname = tarfile.SYMTYPE, target
            archive.addfile(header)
    return out.getvalue()


def as_parquet(table):
    parquet.write_table(pyarrow.Table.from_pylist(table), out := io.BytesIO())
    return out.getvalue()


def as_lines(table):
    return "".join(json.dumps(row) + "\n" for row in table).encode()


def collect(workdir, location, expect=0, settings=None, **fields):
    source = ", ".join(f"{key}={json.dumps(value)}" for key, value in {"location": str(location), **fields}.items())
    return run(workdir, "collect", settings={"collect.sources": f"[{{{source}}}]", **(settings or {})}, expect=expect)


def fates(workdir):
    return {row["path"]: row["skipped"] or row["license"] for row in rows(workdir / "01-collect/files.jsonl")}


@pytest.fixture
def web(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(path := self.path.partition("?")[0])
            refused = server.gated and self.headers["Authorization"] != f"Bearer {TOKEN}"
            fault = server.faults.pop(0) if server.faults else 401 if refused else None if path in server.files else 404
            body = server.files.get(path, b"")
            self.send_response(200 if fault in (None, "cut") else fault)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", '"1"')
            self.send_header("X-Repo-Commit", "abc")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, stamina.set_testing(True, attempts=4):
        server.files, server.faults, server.asked, server.gated = {}, [], [], False
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("name", "pack"), [("e.zip", zipped), ("e.tar.gz", tarred)])
def test_an_archive_is_read_if_its_checksum_is_right(tmp_path, name, pack):
    file = write_files(tmp_path, {name: pack(FILES)}) / name
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    assert digest in collect(tmp_path / "w", file, expect=2, sha256="0" * 64).err
    collect(tmp_path / "w", file, sha256=digest)
    assert fates(tmp_path / "w") == {"LICENSE": "another kind of file", "src/a.cbl": "MIT", "src/b.cbl": "MIT"}


@pytest.mark.parametrize(("name", "pack"), [("e.zip", zipped), ("e.tar.gz", tarred)])
def test_an_archive_that_is_cut_short_or_expands_too_far_is_refused(tmp_path, name, pack):
    file = write_files(tmp_path, {name: pack(FILES)[:-40]}) / name
    assert "cannot be read" in collect(tmp_path / "w", file, expect=2).err
    file.write_bytes(pack({"a.cbl": " " * 51_000_000}))
    assert "collect.max_expansion" in collect(tmp_path / "w", file, 2, {"collect.max_expansion": 50}).err


def test_an_entry_or_link_that_leads_outside_is_refused(tmp_path):
    packed = tarred({"a.cbl": FIXED, "../up.cbl": FIXED, f"{tmp_path}/abs.cbl": FIXED}, [("link.cbl", "../../x")])
    collect(tmp_path / "w", write_files(tmp_path / "in", {"e.tgz": packed}) / "e.tgz")
    assert ["leads outside" in fate for fate in fates(tmp_path / "w").values()] == [False, True, True, True]
    assert not list(tmp_path.rglob("*.cbl"))


def test_a_download_is_tried_again_and_a_second_run_reuses_it(tmp_path, web):
    web.files["/e.zip"], web.faults = zipped(FILES), [503, "cut"]
    assert "is not pinned" in collect(tmp_path / "w", f"{web.url}/e.zip").err
    assert "running again" in collect(tmp_path / "w", f"{web.url}/e.zip", settings={"collect.licenses": "all"}).err
    assert len(web.asked) == 3
    assert fates(tmp_path / "w")["src/a.cbl"] == "MIT"


def test_a_missing_download_is_not_tried_again(tmp_path, web):
    assert "HTTP 404" in collect(tmp_path / "w", f"{web.url}/e.zip", expect=2).err
    assert len(web.asked) == 1


def holds_token(workdir, *outcomes):
    written = b"".join(file.read_bytes() for file in workdir.rglob("*") if file.is_file())
    return TOKEN.encode() in written or any(TOKEN in each.out + each.err for each in outcomes)


def test_a_token_in_a_url_reaches_no_log_and_no_file(tmp_path, web):
    url = f"{web.url.replace('//', f'//me:{TOKEN}@')}/e.zip?token={TOKEN}"
    failed = collect(tmp_path / "w", url, expect=2)
    web.files["/e.zip"], web.faults = zipped(FILES), [500]
    assert not holds_token(tmp_path / "w", failed, collect(tmp_path / "w", url))


def test_a_gated_data_set_is_read_by_token_at_its_commit(tmp_path, web, monkeypatch):
    siblings = [{"rfilename": name} for name in ("README.md", "cobol/0.parquet", "java/0.parquet")]
    web.files["/api/datasets/o/stack/revision/main"] = json.dumps(
        {"id": "o/stack", "sha": "abc", "siblings": siblings}
    ).encode()
    web.files["/datasets/o/stack/resolve/abc/cobol/0.parquet"], web.gated = as_parquet(TABLE), True
    monkeypatch.setenv("HF_ENDPOINT", web.url)
    monkeypatch.setenv("HF_TOKEN", "another")
    assert "set HF_TOKEN" in collect(tmp_path / "w", "hf://datasets/o/stack/cobol", expect=2).err
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert not holds_token(tmp_path / "w", collect(tmp_path / "w", "hf://datasets/o/stack/cobol"))
    assert fates(tmp_path / "w") == {f"o/r/p{n}.cbl": "MIT" for n in range(3)}
    assert json.loads((tmp_path / "w/01-collect/sources.json").read_text())["stack"]["commit"] == "abc"


def test_the_hub_is_asked_again_while_it_is_busy_and_not_once_it_has_refused(tmp_path, web, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", web.url)
    assert "Check its name" in collect(tmp_path / "w", "hf://datasets/o/stack", expect=2).err
    assert len(web.asked) == 1
    listing = {"id": "o/stack", "sha": "abc", "siblings": [{"rfilename": "0.parquet"}]}
    web.files["/api/datasets/o/stack/revision/main"] = json.dumps(listing).encode()
    web.files["/datasets/o/stack/resolve/abc/0.parquet"], web.faults = as_parquet(TABLE), [503, 429, "cut"]
    assert collect(tmp_path / "w", "hf://datasets/o/stack").err.count("Trying again") == 3
    assert len(fates(tmp_path / "w")) == 3


@pytest.mark.parametrize(
    ("name", "raw"),
    [
        ("t.parquet", as_parquet(TABLE)),
        ("t.jsonl.gz", gzip.compress(as_lines(TABLE))),
        ("t.jsonl", b"\xef\xbb\xbf" + as_lines(TABLE).replace(b"\n", b"\r\n\r\n")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_gives_a_file_for_each_row(tmp_path, name, raw):
    collect(tmp_path / "w", write_files(tmp_path, {name: raw}) / name)
    assert fates(tmp_path / "w") == {f"o/r/p{n}.cbl": "MIT" for n in range(3)}


@pytest.mark.parametrize(("last", "cause"), [(b'{"content": "cut', "not JSON"), (b'{"body": "x"}', "text_field")])
def test_a_broken_row_is_reported_with_its_file_and_line(tmp_path, last, cause):
    said = collect(tmp_path / "w", write_files(tmp_path, {"t.jsonl": as_lines(TABLE) + last}) / "t.jsonl", 2).err
    assert ("t.jsonl, line 4" in said, cause in said) == (True, True)


def test_public_code_must_be_permissive_and_a_header_overrides_its_repository(tmp_path):
    header = "      * SPDX-License-Identifier: {}\n"
    files = FILES | {"gpl.cbl": header.format("GPL-3.0-only") + FIXED, "v/LICENSE": "All rights reserved."}
    source = write_files(tmp_path / "s", files | {"v/closed.cbl": FIXED, "v/open.cbl": header.format("MIT") + FIXED})
    names, refused = ("src/a.cbl", "gpl.cbl", "v/closed.cbl", "v/open.cbl"), "licence is not permissive"
    collect(tmp_path / "w", source, own=False)
    assert [fates(tmp_path / "w")[name] for name in names] == ["MIT", refused, refused, "MIT"]
    collect(tmp_path / "w", source, own=False, settings={"collect.licenses": "all"})
    assert [fates(tmp_path / "w")[name] for name in names] == ["MIT", "GPL-3.0-only", "unknown", "MIT"]


@pytest.mark.parametrize(
    ("expression", "permissive"),
    [
        ("MIT OR GPL-3.0-only", True),
        ("MIT AND GPL-3.0-only", False),
        ("(MIT OR GPL-2.0) AND Apache-2.0 WITH LLVM-exception", True),
        ("MIT AND mit", True),  # a data set lists the licence of each copy
        ("GPL-3.0 AND GPL-3.0", False),
        ("MIT OR The Acme Licence", True),
        ("(MIT", True),  # what is read of the tag `(MIT)`
        ("MIT OR Apache-2.0)", True),
        ("(MIT OR GPL-3.0", False),
        ("( OR MIT", False),
        ("()", False),
        ("", False),
    ],
)
def test_an_expression_is_permissive_if_one_choice_is_and_a_broken_one_if_all_its_names_are(expression, permissive):
    assert is_permissive(expression) == permissive


@pytest.mark.parametrize("recipe", ["cobol-1gpu", "cobol-1node", "cobol-32b"])
def test_the_gpu_recipes_take_the_catalogue_whose_sources_are_pinned(recipe):
    sources = load_recipe(recipe, []).collect.sources
    assert len(sources) > 10
    assert all(len(source.ref) == 40 or source.sha256 for source in sources)
    assert all(is_permissive(source.license) for source in sources if source.license)
