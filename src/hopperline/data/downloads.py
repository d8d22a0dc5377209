"""Fetches repositories, files and the Hub's data sets. Each is fetched once, and retried after a transient fault."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import stamina

from hopperline.console import log
from hopperline.data.folders import TABLE_SUFFIXES, SourceError
from hopperline.recipe.corpus import Source, without_credentials
from hopperline.workdir.files import atomic_file, atomic_folder, sha256, write_json

HUB = "hf://datasets/"
_GIT_SECONDS = 3600
_SILENT_SECONDS = 60
_GIT_TRANSIENT = re.compile(
    r"(?i)resolve host|connect|timed out|early EOF|hung up|RPC failed|reset by|empty reply|error: (?:408|429|5\d\d)"
)


class _TransientError(SourceError):
    pass


def _log_retry(details: stamina.instrumentation.RetryDetails) -> None:
    log.warning("The download failed: %s. Trying again in %.0f s.", details.caused_by, details.wait_for)


stamina.instrumentation.set_on_retry_hooks([_log_retry])
_retried = stamina.retry(on=_TransientError, attempts=4, timeout=None, wait_initial=1, wait_exp_base=4, wait_max=20)


def checkout(source: Source, folder: Path) -> tuple[Path, str]:
    """Checks out one commit, without history. Returns the folder of its files, and its hash."""
    if not folder.exists():
        log.info("Fetching %s", without_credentials(source.location))
        # The repository stays off the volume: git refuses one whose owner is mapped, and its URL may hold a token.
        with atomic_folder(folder) as partial, tempfile.TemporaryDirectory(prefix="hopperline-") as name:
            (files := partial.absolute() / "files").mkdir()
            _git(repository := Path(name), "init", "--quiet")
            _retried(_git)(repository, "fetch", "--quiet", "--depth=1", "--", source.location, source.ref or "HEAD")
            _git(repository, "-c", "core.autocrlf=false", f"--work-tree={files}", "checkout", "--quiet", "FETCH_HEAD")
            (partial / "commit").write_text(_git(repository, "rev-parse", "HEAD"))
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
        raise _TransientError(cause) if _GIT_TRANSIENT.search(done.stderr) else SourceError(cause)
    return done.stdout.strip()


def download(url: str, file: Path) -> Path:
    if not file.exists():
        log.info("Downloading %s", without_credentials(url))
        file.parent.mkdir(parents=True, exist_ok=True)
        _get(url, file)
    return file


@_retried
def _get(url: str, file: Path) -> None:
    """httpx's own messages can hold the URL, and so a token."""
    import httpx

    headers = {"Accept-Encoding": "identity"}
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=_SILENT_SECONDS) as response:
            if (status := response.status_code) != 200:
                said = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}"
                raise _TransientError(said) if _is_transient(status) else SourceError(said)
            with atomic_file(file) as out:
                for chunk in response.iter_raw():
                    out.write(chunk)
    except httpx.ConnectError as error:
        raise _TransientError(f"cannot connect: {without_credentials(str(error))}") from None
    except (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError) as error:
        raise _TransientError(f"the transfer broke off ({type(error).__name__})") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise SourceError(f"the URL or its token cannot be used ({type(error).__name__})") from None


def check_sha256(file: Path, expected: str) -> str:
    if (found := sha256(file)) != expected.lower() and expected:
        raise SourceError(f"its SHA-256 is {found}, and the recipe has {expected}")
    return found


def fetch_hub_tables(source: Source, folder: Path, origin: dict[str, Any]) -> Iterator[tuple[str, Path]]:
    """The name and file of each table under hf://datasets/OWNER/NAME[/PATH], downloaded when it is reached."""
    from huggingface_hub import HfApi

    if not (parts := re.fullmatch(HUB + r"([\w.-]+/[\w.-]+)(?:@([^/]+))?(?:/(.*?))?/?", source.location)):
        raise SourceError(f"a data set on the Hub is written {HUB}OWNER/NAME, with a folder or file after it if any")
    name, ref, under = parts[1], source.ref or parts[2] or "main", parts[3] or ""
    hub, listing = HfApi(os.environ.get("HF_ENDPOINT")), folder / "listing.json"
    if not listing.exists():  # it pins the commit, for every later run
        found = _call_hub(hub.dataset_info, name, revision=ref, timeout=_SILENT_SECONDS)
        folder.mkdir(parents=True, exist_ok=True)
        write_json(listing, {"sha": found.sha, "siblings": [{"rfilename": f.rfilename} for f in found.siblings or ()]})
    described, files = json.loads(listing.read_bytes()), folder / "files"
    origin["commit"], paths = described["sha"], sorted(file["rfilename"] for file in described["siblings"])
    paths = [path for path in paths if f"{path}/".startswith(f"{under}/".lstrip("/")) and path.endswith(TABLE_SUFFIXES)]
    if not paths:
        raise SourceError("it has no Parquet or JSON Lines file there")
    for path in paths:
        if path.startswith("/") or ".." in path.split("/"):
            raise SourceError(f"its file {path} leads outside the data set")
        if not (files / path).exists():
            _call_hub(hub.hf_hub_download, name, path, repo_type="dataset", revision=origin["commit"], local_dir=files)
        yield path, files / path


@_retried
def _call_hub(method: Callable[..., Any], *arguments: str, **options: Any) -> Any:
    try:
        return method(*arguments, **options)
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        if getattr(error, "errno", None):  # a full disk is not the source's fault
            raise
        cause = without_credentials(str(error)).strip().partition("\n")[0].rstrip(".")
        if isinstance(error, ValueError | LookupError | TypeError) and not isinstance(error, OSError):
            raise SourceError(f"{cause}. Check its name, HF_ENDPOINT and any proxy") from None
        if (response := getattr(error, "response", None)) is None or _is_transient(response.status_code):
            raise _TransientError(cause) from None
        raise SourceError(
            f"{cause}. Check its name and `ref`. For a gated data set, accept its terms on the Hub and set HF_TOKEN"
        ) from None


def _is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500
