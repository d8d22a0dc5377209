"""`hopperline upload`: a folder to the volume, through a pod. It appears whole and checked, or not at all."""

import os
import sys
import tarfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from hopperline.console import log, progress
from hopperline.data.bundled import bundle_of
from hopperline.data.folders import SourceError, list_entries
from hopperline.errors import HopperlineError, InputError
from hopperline.kubernetes.api import POLL_SECONDS, Api
from hopperline.kubernetes.diagnosis import diagnose_pod
from hopperline.kubernetes.manifests import BROWSE, Object, render
from hopperline.kubernetes.submit import require_shared_objects
from hopperline.kubernetes.variables import Variables
from hopperline.kubernetes.volume import UPLOADS, local_path
from hopperline.workdir.checksums import CHECKSUMS, Checksums, compute_checksums, differing_names, parse_checksums

_START_SECONDS = 600
# In each, $1 is a folder on the volume and $2 is the upload's name.
_LIST = 'mkdir -p "$1"; cd "$1"; test ! -e "./$2" || find "./$2" -type f -exec sha256sum {} +'
_SEED = 'mkdir -p "$1"; test -e "$1/$2" || cp -al "$1/../$2" "$1/" || true'
_REMOVE = 'cd "$1"; xargs -0 rm -f --; find . -mindepth 1 -type d -empty -delete'
_UNPACK = 'cd "$1"; tar -x --no-same-owner --touch'
_PUBLISH = 'cd "$1"; rm -rf .old; test ! -e "../$2" || mv "../$2" .old; mv "./$2" ../; cd ..; rm -rf "$1"'


def upload(path: Path, facts: Variables, *, force: bool) -> PurePosixPath:
    root = local_path(path)
    files, wanted = _local_files(root)
    api = Api(facts["NAMESPACE"])
    require_shared_objects(api, facts)
    target, staging = UPLOADS / root.name, UPLOADS / f".{root.name}.partial"
    with _pod_on_volume(api, facts) as pod:

        def listed(folder: PurePosixPath) -> Checksums:
            return parse_checksums(api.shell(pod, _LIST, (folder, root.name)))

        if not (changes := differing_names(present := listed(UPLOADS), wanted)):
            log.info("The volume has these %d files already.", len(files))
            return target
        if present and not force:
            raise InputError(
                f"{target} is on the volume, and differs in {len(changes)} files, such as {changes[0]}. Add --force "
                "to replace it, or rename the folder."
            )
        if present:
            api.shell(pod, _SEED, (staging, root.name))
        # What an upload that was cut short left there is kept, as far as it is right.
        stale = differing_names(arrived := listed(staging), wanted)
        names = b"".join(os.fsencode(name) + b"\0" for name in stale if name in arrived)
        api.shell(pod, _REMOVE, (staging,), lambda pipe: pipe.write(names))
        unsent = {name: files[name] for name in stale if name in files}
        api.shell(pod, _UNPACK, (staging,), partial(_pack, unsent))
        if damaged := differing_names(listed(staging), wanted):
            raise HopperlineError(f"{damaged[0]} changed, or was damaged, on its way. Run the same command again.")
        api.shell(pod, _PUBLISH, (staging, root.name))
    log.info("Sent %d of %d files. Every checksum on the volume matches.", len(unsent), len(files))
    if present:
        log.info("To collect it again: kubectl -n %s delete job %s-collect", api.namespace, facts["RUN"])
    return target


def _local_files(root: Path) -> tuple[dict[str, Path], Checksums]:
    """The files to send and their checksums, each by its path under the uploads folder."""
    if not root.exists():
        raise InputError(f"There is no {root} to upload.")
    if root.name.startswith(".") or not root.name:  # hidden names on the volume are for uploads that are under way
        raise InputError(f"Cannot upload {root}: it needs a name that does not start with a dot.")
    if (bundle := bundle_of(root)) and bundle != root:
        raise InputError(f"{root} is part of a bundle. Upload {bundle}.")
    try:
        found = list_entries(root, sys.maxsize)
    except SourceError as error:
        raise InputError(f"Cannot upload {root}: {error}.") from None
    if left_out := [entry for entry in found if entry.problem]:
        log.warning("Leaving out %d files, such as %s: %s.", len(left_out), left_out[0].path, left_out[0].problem)
    files = {entry.file.relative_to(root.parent).as_posix(): entry.file for entry in found if not entry.problem}
    if not files:
        raise InputError(f"{root} has no files to upload.")
    sums = compute_checksums(files)
    if bundle:
        for name, digest in parse_checksums((root / CHECKSUMS).read_bytes()).items():
            if sums.get(f"{root.name}/{name}") != digest:
                raise InputError(
                    f"{root / name} is missing, or is not as it was bundled. Copy the bundle again. To change its "
                    "recipe, extend it from a file of your own."
                )
    return files, sums


def _pack(files: Mapping[str, Path], pipe: IO[bytes]) -> None:
    with (
        tarfile.open(fileobj=pipe, mode="w|", format=tarfile.GNU_FORMAT) as archive,
        progress("upload", len(files)) as advance,
    ):
        for name, path in files.items():
            member = tarfile.TarInfo(name)
            member.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(member, file)
            advance(1)


@contextmanager
def _pod_on_volume(api: Api, facts: Variables) -> Iterator[Object]:
    (wanted,) = render(BROWSE, facts)
    del wanted["metadata"]["name"]
    wanted["metadata"]["generateName"] = f"{facts['RUN']}-upload-"
    name = api.create(wanted)["metadata"]["name"]
    try:
        deadline, told = time.monotonic() + _START_SECONDS, None
        while (pod := api.get("Pod", name)) and pod["status"]["phase"] == "Pending":
            state = diagnose_pod(pod, api.find("Event", fieldSelector="type=Warning"))
            if (state and state.phase == "stuck") or time.monotonic() > deadline:
                raise HopperlineError(f"Cannot upload: {state.detail if state else f'the pod {name} did not start'}")
            if state and state != told:
                log.info("Waiting: %s", (told := state).detail)
            time.sleep(POLL_SECONDS / 2)
        if not pod or pod["status"]["phase"] != "Running":
            raise HopperlineError(f"Cannot upload: the pod {name} ended. Check CPU_IMAGE.")
        yield pod
    finally:
        api.delete("Pod", name, wait=False)
