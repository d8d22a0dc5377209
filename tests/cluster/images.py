"""Builds the Dockerfile's `cpu` target with buildah, on a base made by debootstrap, so that no registry is needed."""

import shutil
import ssl
import subprocess
from pathlib import Path

from driving import ROOT

IMAGE = "localhost/hopperline:drill"
PAUSE = "localhost/pause:drill"


def _run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


def build_images(folder):
    """Returns the archives of the image and of the pods' pause image."""

    def buildah(*arguments):
        store = ("--root", folder / "store", "--runroot", folder / "state", "--storage-driver", "vfs")
        return _run("buildah", *store, *arguments)

    def from_files(name, source, target, *settings):
        container = buildah("from", "scratch")
        buildah("copy", container, source, target)
        buildah(
            "config", "--env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", *settings, container
        )
        buildah("commit", "--rm", container, name)

    _run("debootstrap", "--variant=minbase", "bookworm", folder / "debian")
    from_files("localhost/debian:drill", folder / "debian", "/")
    from_files(PAUSE, Path(shutil.which("catatonit")).resolve(), "/pause", "--entrypoint", '["/pause", "-P"]')
    buildah(
        "build",
        "--isolation=chroot",
        "--pull-never",
        "--target=cpu",
        "--build-arg=CPU_BASE=localhost/debian:drill",
        f"--secret=id=ca,src={ssl.get_default_verify_paths().cafile}",
        f"--tag={IMAGE}",
        ROOT,
    )
    archives = {name: folder / f"{number}.tar" for number, name in enumerate((IMAGE, PAUSE))}
    for name, archive in archives.items():
        buildah("push", name, f"docker-archive:{archive}:{name}")
    for spent in ("store", "debian"):
        shutil.rmtree(folder / spent)
    return list(archives.values())
