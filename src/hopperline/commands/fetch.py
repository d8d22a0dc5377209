"""What kubernetes/fetch.yaml runs: downloading the models and tokenising the corpus, before any GPU is asked for."""

from pathlib import Path

from hopperline.console import log
from hopperline.domains.interface import Domain
from hopperline.models.files import download_model
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL
from hopperline.workdir.layout import CPT, DATA_PREP
from hopperline.workdir.locks import LEASE_SECONDS, lock
from hopperline.workdir.receipts import RECEIPT


def fetch_models(recipe: Recipe) -> None:
    others = [(each.model, each.revision) for each in recipe.eval.models if not each.url]
    for name, revision in dict.fromkeys([(recipe.model.name, recipe.model.revision), *others]):
        if name == RANDOM_MODEL or Path(name).expanduser().is_dir():
            log.info("%s needs no download", name)
        else:
            log.info("%s is in %s", name, download_model(name, revision))


def tokenize_corpus(recipe: Recipe, domain: Domain, workdir: Path) -> None:
    """Stage 04 does this itself if it finds no tokens, as with the random model, whose tokenizer it makes."""
    if not domain.pretrains or recipe.model.name == RANDOM_MODEL:
        return
    if not (workdir / DATA_PREP / RECEIPT).exists():
        log.warning("%s has not finished, so there is nothing to tokenise. Run this again before %s.", DATA_PREP, CPT)
        return
    from hopperline.train.tokenized import TokenizedCorpus

    corpus = TokenizedCorpus.of_run(recipe, domain, workdir)
    with lock(workdir, DATA_PREP, write=False):
        if not (size := corpus.find()):
            with lock(workdir, CPT, write=True, wait_seconds=LEASE_SECONDS):
                size = corpus.build()
    log.info("The corpus is ready: %d tokens", size.packed_tokens)
