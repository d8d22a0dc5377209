"""Fetches repositories, files and the Hub's data sets. Each is tried again if it may pass, and fetched only once."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hopperline.console import log
from hopperline.data.folders import TABLE_SUFFIXES, SourceError
from hopperline.recipe.corpus import Source, without_credentials
from hopperline.workdir.files import atomic_file, atomic_folder, sha256

HUB = "hf://datasets/"
PAUSES = (1, 5, 20)
"""Seconds before each further attempt."""
_GIT_SECONDS = 3600
_SILENT_SECONDS = 60
_GIT_MAY_PASS = re.compile(
    r"(?i)resolve host|connect|timed out|early EOF|hung up|RPC failed|reset by|empty reply|error: (?:408|429|5\d\d)"
)


class _MayPass(SourceError):
    pass


def _retry(attempt: Callable[[], None], location: str) -> None:
    for pause in PAUSES:
        try:
            return attempt()
        except _MayPass as error:
            log.warning("%s: %s. Trying again in %g s.", without_credentials(location), error, pause)
            time.sleep(pause)
    return attempt()


def clone(source: Source, folder: Path) -> str:
    """Checks out one commit, without history, and returns its hash."""
    folder.mkdir(parents=True)
    _git(folder, "init", "--quiet")

    def fetch() -> None:
        _git(folder, "fetch", "--quiet", "--depth=1", "--", source.location, source.ref or "HEAD")

    _retry(fetch, source.location)
    _git(folder, "-c", "core.autocrlf=false", "checkout", "--quiet", "FETCH_HEAD")
    commit = _git(folder, "rev-parse", "HEAD")
    shutil.rmtree(folder / ".git")  # it has the URL
    return commit


def checkout(source: Source, folder: Path) -> tuple[Path, str]:
    if not folder.exists():
        log.info("Fetching %s", without_credentials(source.location))
        with atomic_folder(folder) as partial_folder:
            commit = clone(source, partial_folder / "files")
            (partial_folder / "commit").write_text(commit)
    return folder / "files", (folder / "commit").read_text()


def _git(folder: Path, *arguments: str) -> str:
    located = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # set inside git's hooks, for another repository
    environment = {name: value for name, value in os.environ.items() if name not in located}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    environment |= {"GIT_LFS_SKIP_SMUDGE": "1", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_GIT_SECONDS,
        )
    except FileNotFoundError:
        raise SourceError("git is not installed") from None
    except subprocess.TimeoutExpired:
        raise SourceError(f"git did not finish in {_GIT_SECONDS} seconds") from None
    if done.returncode:
        cause = without_credentials(done.stderr.strip().partition("\n")[0]) or "git failed"
        raise _MayPass(cause) if _GIT_MAY_PASS.search(done.stderr) else SourceError(cause)
    return done.stdout.strip()


def download(url: str, file: Path, headers: Mapping[str, str] | None = None, if_refused: str = "") -> Path:
    if not file.exists():
        log.info("Downloading %s", without_credentials(url))
        file.parent.mkdir(parents=True, exist_ok=True)
        _retry(partial(_get, url, file, headers or {}, if_refused), url)
    return file


def _get(url: str, file: Path, headers: Mapping[str, str], if_refused: str) -> None:
    """httpx's own messages can hold the URL or a header, and so a token. It sends none on to another host."""
    import httpx

    headers = {"Accept-Encoding": "identity", **headers}
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=_SILENT_SECONDS) as response:
            if (status := response.status_code) != 200:
                said = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}"
                if status in (408, 429) or status >= 500:
                    raise _MayPass(said)
                raise SourceError(said + (if_refused if status in (401, 403, 404) else ""))
            with atomic_file(file) as out:
                for chunk in response.iter_raw():
                    out.write(chunk)
    except httpx.ConnectError as error:
        raise _MayPass(f"cannot connect: {without_credentials(str(error))}") from None
    except (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError) as error:
        raise _MayPass(f"the transfer broke off ({type(error).__name__})") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise SourceError(f"the URL or its token cannot be used ({type(error).__name__})") from None


def check_sha256(file: Path, expected: str) -> str:
    if (found := sha256(file)) != expected.lower() and expected:
        raise SourceError(f"its SHA-256 is {found}, and the recipe has {expected}")
    return found


def hub_tables(source: Source, folder: Path, origin: dict[str, Any]) -> Iterator[tuple[str, Path]]:
    """The name and file of each table under hf://datasets/OWNER/NAME[/PATH], downloaded when it is reached."""
    from huggingface_hub import get_token

    if not (parts := re.fullmatch(HUB + r"([\w.-]+/[\w.-]+)(?:@([^/]+))?(?:/(.*?))?/?", source.location)):
        raise SourceError(f"a data set on the Hub is written {HUB}OWNER/NAME, with a folder or file after it if any")
    name, ref, under = parts[1], source.ref or parts[2] or "main", parts[3] or ""
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    get = partial(
        download,
        headers={"Authorization": f"Bearer {token}"} if (token := get_token()) else {},
        if_refused=". Check its name and `ref`. For a gated data set, accept its terms on the Hub and set HF_TOKEN",
    )
    listing = get(f"{endpoint}/api/datasets/{name}/revision/{quote(ref, safe='')}", folder / "listing.json")
    try:
        described = json.loads(listing.read_bytes())
        commit, paths = str(described["sha"]), sorted(str(file["rfilename"]) for file in described["siblings"])
    except (ValueError, KeyError, TypeError):
        listing.unlink()
        raise SourceError("the answer is not the Hub's list of files. Check HF_ENDPOINT, and any proxy") from None
    origin["commit"] = commit
    paths = [path for path in paths if f"{path}/".startswith(f"{under}/".lstrip("/")) and path.endswith(TABLE_SUFFIXES)]
    if not paths:
        raise SourceError("it has no Parquet or JSON Lines file there")
    for path in paths:
        if path.startswith("/") or ".." in path.split("/"):
            raise SourceError(f"its file {path} leads outside the data set")
        yield path, get(f"{endpoint}/datasets/{name}/resolve/{quote(commit)}/{quote(path)}", folder / "files" / path)
