"""Runs stages in a work folder: it skips those that are up to date, and guards trained weights."""

import platform
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from hopperline import __version__
from hopperline.console import log
from hopperline.domains.interface import Domain
from hopperline.domains.teacher.asking import describe_cost
from hopperline.endpoints import read_key
from hopperline.errors import InputError, Terminated
from hopperline.launchers.interface import Launcher
from hopperline.launchers.on_ray import choose_launcher
from hopperline.pipeline import BY_FOLDER, STAGES
from hopperline.pipeline.packages import packages_for, require_packages, version_of
from hopperline.pipeline.replaced import Replaced, holds_weights, recover, trained_on_current_data
from hopperline.pipeline.resuming import keep_sft_model, resume
from hopperline.recipe import Recipe
from hopperline.records import Receipt
from hopperline.report.provenance import record_provenance
from hopperline.stages import Context, Stage
from hopperline.workdir.files import atomic_folder, copy_contents, publish, remove, write_json
from hopperline.workdir.layout import CACHE, READS, partial_folder
from hopperline.workdir.locks import LEASE_SECONDS, LOCKS, lock
from hopperline.workdir.receipts import (
    CHECKPOINTS,
    RECEIPT,
    STARTED,
    STOP,
    checkpoints_in,
    find_damage,
    read_receipt,
    release_of,
    write_receipt,
)
from hopperline.workdir.seals import drop_damaged
from hopperline.workdir.status import explain_changes, inputs_from, why_out_of_date

# Any of these shows that Hopperline wrote a stage's folder, even if its receipt was deleted, or never written whole.
_OUR_FILES = (
    "files.tar", "dropped.jsonl", "dropped/tasks.jsonl", "metrics.jsonl", "set_aside.jsonl", ".*.partial",
    f"{CHECKPOINTS}/.s*",
)  # fmt: skip
_RELEASE = re.compile(r"^\d+\.\d+")


@dataclass(frozen=True)
class Pipeline:
    recipe: Recipe
    domain: Domain
    workdir: Path
    reuse: Path | None = None
    force: bool = False
    resume_from: int | None = None

    @cached_property
    def _replaced(self) -> Replaced:
        return Replaced(self.workdir)

    def run(self, stages: Sequence[Stage]) -> None:
        # What a later stage lacks is found now, and not after hours of training.
        require_packages(self.recipe, [stage.name for stage in stages])
        tools = self.domain.check_tools() if any(stage.scores for stage in stages) else {}
        if self.recipe.teacher.url and any("teacher" in stage.keys for stage in stages):
            read_key(self.recipe.teacher.key_variable, "the teacher")
            log.info("%s", describe_cost(self.recipe))
        if self.reuse and not any((self.reuse / folder / RECEIPT).is_file() for folder in BY_FOLDER):
            raise InputError(f"--from {self.reuse} has no finished stage. It must be an earlier run's --workdir.")
        try:
            (self.workdir / LOCKS).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write in --workdir {self.workdir}: {error.strerror}.") from None
        if self.reuse and (self.reuse / CACHE).is_dir() and not (self.workdir / CACHE).exists():
            with atomic_folder(self.workdir / CACHE) as copy:
                copy_contents(self.reuse / CACHE, copy, skip=".*")
        if self.resume_from is not None:
            folders = [self.workdir / stage.folder for stage in stages if stage.trains]
            if folders and not any(map(checkpoints_in, folders)) and not self._resumed_before(stages):
                raise InputError(f"--resume-from needs a stage with checkpoints, and {self.workdir} has none.")
        recover(self.workdir)
        needed = {folder for stage in stages for folder in _ancestors(stage)}
        protected = set() if self.force else trained_on_current_data(self.workdir)
        with self._replaced.protecting(protected), ExitStack() as lifetime:
            launcher = choose_launcher(self.recipe, lifetime, self.workdir)
            contexts = {stage.folder: self._context(stage, launcher) for stage in STAGES}
            settings = {stage.folder: self._check_early(stage, contexts[stage.folder]) for stage in stages}
            for stage in STAGES:
                context = contexts[stage.folder]
                if stage in stages:
                    self._bring_up_to_date(stage, context, settings[stage.folder], tools, self._resumed_before(stages))
                    stage.afterwards(context)
                elif self.reuse and stage.folder in needed and not (self.workdir / stage.folder).exists():
                    # It was not named, and one that was named needs it.
                    with lock(self.workdir, stage.folder, write=True):
                        if all((self.workdir / folder / RECEIPT).exists() for folder in READS[stage.folder]):
                            self._copy_from_reuse(stage, self._settings(stage, context))
            self._guard_trained_stages()

    def _check_early(self, stage: Stage, context: Context) -> dict[str, Any]:
        """All that needs no earlier stage's output, before any stage is changed. Returns the stage's settings."""
        settings, finished = self._settings(stage, context), read_receipt(self.workdir / stage.folder / RECEIPT)
        why = finished and explain_changes(finished.settings, settings)
        if why:
            self._guard_replacement(stage, why, ours=True)
        if why or not finished:
            stage.check_early(context)
        return settings

    def _guard_trained_stages(self) -> None:
        """Refuses new data that would outdate trained weights. On a cluster, the training stage is a later command."""
        if lost := self._replaced.at_risk():
            raise InputError(
                f"{self.workdir / min(lost)} holds trained weights, and the new {self._replaced.folders[0]} would put "
                "them out of date, so that they could not be evaluated. Add --force to go ahead, or keep them by "
                f"running in another --workdir with --from {self.workdir}."
            )

    def _resumed_before(self, stages: Sequence[Stage]) -> bool:
        """Whether this --resume-from has already taken one of the stages to its end."""
        receipts = (read_receipt(self.workdir / stage.folder / RECEIPT) for stage in stages)
        return any(each.resumes[-1]["step"] == self.resume_from for each in receipts if each and each.resumes)

    def _context(self, stage: Stage, launcher: Launcher) -> Context:
        """A stage that trains writes in place. Others use a hidden folder, so that a failure loses nothing."""
        out = self.workdir / stage.folder if stage.trains else partial_folder(self.workdir, stage.folder)
        return Context(self.recipe, self.domain, self.workdir, out, launcher, release_of(self.workdir, self.reuse))

    def _settings(self, stage: Stage, context: Context) -> dict[str, Any]:
        code = self.domain.code_digest if "domain" in stage.keys else {}
        return {**self.recipe.settings(*stage.keys), **stage.outside(context), **code}

    def _bring_up_to_date(
        self, stage: Stage, context: Context, settings: dict[str, Any], tools: dict[str, str], resumed_before: bool
    ) -> None:
        folder = self.workdir / stage.folder
        with ExitStack() as locks:
            locks.enter_context(lock(self.workdir, stage.folder, write=True, wait_seconds=LEASE_SECONDS))
            for earlier in READS[stage.folder]:
                locks.enter_context(lock(self.workdir, earlier, write=False))
            inputs, release = self._check_inputs(stage, settings), release_of(self.workdir, self.reuse)
            wanted = Receipt(release=release, stage=stage.name, settings=settings, inputs=inputs)
            why_not = partial(why_out_of_date, self.workdir, stage.folder, settings=settings)
            finished = read_receipt(folder / RECEIPT)
            if finished and not (why := why_not(finished) or find_damage(self.workdir, finished)):
                log.info("%s: skipped, since its receipt stands", stage.folder)
                _tidy(folder)
                return
            started = None if finished else read_receipt(folder / STARTED)
            if started:
                drop_damaged(folder)
            # The same command, run again after an interruption, must not take a later stage back too.
            repeated = resumed_before and started and not why_not(started)
            if started and self.resume_from is not None and checkpoints_in(folder) and not repeated:
                started = resume(folder, started, wanted, self.resume_from)
            elif started:
                started = keep_sft_model(folder, started, wanted)
            if not finished:
                why = why_not(started) if started else "it has no receipt"
            if why:
                self._guard_replacement(stage, why, ours=bool(finished or started))
            elif started:
                wanted = started
            for trained in (each.folder for each in STAGES if each.trains):
                record_provenance(self.workdir, trained)  # release 0.1 kept none
            if self._copy_from_reuse(stage, settings):
                return
            log.info("%s: running%s", stage.folder, f" again, since {why}" if finished else "")
            self._execute(stage, context, wanted, tools, afresh=why is not None)

    def _warn_of_other_releases(self, stage: Stage, tools: dict[str, str]) -> None:
        """A task's expected results are those of the compiler that built it."""
        for earlier in (BY_FOLDER[folder] for folder in READS[stage.folder]):
            receipt = read_receipt(self.workdir / earlier.folder / RECEIPT)
            built_with = receipt.versions if receipt and not earlier.trains else {}
            for tool, version in tools.items():
                if _RELEASE.findall(built_with.get(tool, version)) != _RELEASE.findall(version):
                    log.warning(
                        "The tasks of %s were built with %s %s, and this machine has %s, so some right answers may "
                        "fail. Use that release here too, or build the tasks here, in another --workdir.",
                        *(earlier.folder, tool, built_with[tool], version),
                    )

    def _execute(self, stage: Stage, context: Context, wanted: Receipt, tools: dict[str, str], afresh: bool) -> None:
        began = time.monotonic()
        stage.check(context)
        if stage.scores:
            self._warn_of_other_releases(stage, tools)
        if stage.trains:
            self._guard_trained_stages()
            self._replaced.keep_new()
        if afresh:
            remove(context.out)
            context.out.mkdir()
            write_json(context.out / STARTED, wanted.model_dump())
        counts = stage.run(context)
        versions = {"hopperline": __version__, "python": platform.python_version(), **(tools if stage.scores else {})}
        versions |= {name: version_of(name) for name in packages_for(self.recipe, [stage.name])}
        seconds = round(time.monotonic() - began, 3)
        cost = {"gpus": stage.gpus(self.recipe), "gpu_hour_price": self.recipe.cluster.gpu_hour_price}
        receipt = wanted.model_copy(update={"counts": counts, "versions": versions, "seconds": seconds, **cost})
        write_receipt(receipt, context.out, stage.folder)
        _tidy(context.out)
        if stage.trains:
            record_provenance(self.workdir, stage.folder)
        else:
            self._replaced.set_aside(self.workdir / stage.folder)
            publish(context.out, self.workdir / stage.folder)
        log.info("%s: finished in %.0f s. %s", stage.folder, seconds, _describe_counts(counts))
        if (context.out / STOP).exists():  # the request to stop came during the last step
            remove(context.out / STOP)
            raise Terminated

    def _guard_replacement(self, stage: Stage, why: str, ours: bool) -> None:
        """Refuses to replace what cannot be made again cheaply."""
        folder = self.workdir / stage.folder
        if not ours and any(folder.glob("*")) and not any(any(folder.glob(mark)) for mark in _OUR_FILES):
            raise InputError(f"Hopperline did not write {folder}, and will not replace it. Choose another --workdir.")
        if self.force:
            return
        if stage.trains and holds_weights(folder):
            steps = ", ".join(map(str, checkpoints_in(folder)))
            raise InputError(
                f"{folder} holds trained weights, and {why}. Add --force to replace them, or keep them by running in "
                f"another --workdir with --from {self.workdir}."
                + (f" To go on with another micro-batch, rate or KL, add --resume-from STEP: {steps}." if steps else "")
            )

    def _check_inputs(self, stage: Stage, settings: dict[str, Any]) -> dict[str, str]:
        """Returns the digest of each file that the stage reads, once the earlier stages are found to be in order.

        Their settings are trusted, but their files must be undamaged and up to date. Otherwise a new split could be
        evaluated with a model that was trained on it.
        """
        inputs: dict[str, str] = {}
        for folder in sorted(_ancestors(stage)):
            earlier, receipt = BY_FOLDER[folder], read_receipt(self.workdir / folder / RECEIPT)
            if folder in READS[stage.folder]:
                if receipt is None:
                    raise InputError(
                        f"{stage.name} needs {folder}, which has not finished in {self.workdir}. Run the stage "
                        f"{earlier.name} first, or name no stage to run them all."
                    )
                inputs |= inputs_from(receipt, folder, stage.folder)
            if receipt and (
                fault := self._find_fault(folder, receipt, settings, is_read=folder in READS[stage.folder])
            ):
                raise InputError(f"{stage.name} cannot run: {fault}. Check --recipe, or run {earlier.name} again.")
        return inputs

    def _find_fault(self, folder: str, receipt: Receipt, settings: dict[str, Any], is_read: bool) -> str | None:
        for key in ("domain", "model.name", "model.revision"):
            if key in settings and (was := receipt.settings.get(key, settings[key])) != settings[key]:
                return f"{folder} was made with {key} {was!r}, and the recipe has {settings[key]!r}"
        if why := why_out_of_date(self.workdir, folder, receipt):
            return f"{folder} is out of date, since {why}"
        return find_damage(self.workdir, receipt) if is_read else None

    def _copy_from_reuse(self, stage: Stage, settings: dict[str, Any]) -> bool:
        """Copies the stage from `--from`, so that neither folder depends on the other afterwards."""
        if not self.reuse or not (offered := read_receipt(self.reuse / stage.folder / RECEIPT)):
            return False
        if why := why_out_of_date(self.workdir, stage.folder, offered, settings) or find_damage(self.reuse, offered):
            log.info("%s: not reused from %s, since %s", stage.folder, self.reuse, why)
            return False
        with atomic_folder(self.workdir / stage.folder) as copy:
            copy_contents(self.reuse / stage.folder, copy)
            if find_damage(self.reuse, offered) or read_receipt(copy / RECEIPT) != offered:
                raise InputError(f"{self.reuse / stage.folder} changed while it was being copied. Run again.")
            self._replaced.set_aside(self.workdir / stage.folder)
        log.info("%s: reused from %s", stage.folder, self.reuse)
        return True


def _tidy(folder: Path) -> None:
    remove(folder / STARTED)
    remove(folder / CHECKPOINTS)


def _ancestors(stage: Stage) -> set[str]:
    return {folder for parent in READS[stage.folder] for folder in (parent, *_ancestors(BY_FOLDER[parent]))}


def _describe_counts(counts: dict[str, Any]) -> str:
    def words(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(
                f"{name} ({words(each)})" if isinstance(each, dict) else f"{each} {name}"
                for name, each in value.items()
                if each != {}
            )
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return "; ".join(f"{key}: {words(value)}" for key, value in counts.items() if value not in ({}, None))
