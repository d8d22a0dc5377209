import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, Qwen2Config

from hopperline.recipe.loading import load_recipe
from hopperline.renderers import make_renderer
from hopperline.train.block_trainer import collate
from hopperline.train.layouts import Layout
from hopperline.train.packing import cut_into_pieces, pack

from driving import hopperline, receipt, rows, run, weight_gap
from programs import FIXED, distinct, document


@pytest.fixture(scope="module")
def renderer(finished):
    return make_renderer(AutoTokenizer.from_pretrained(finished / "04-cpt/base"))


def test_each_step_is_logged_and_validation_loss_falls(finished):
    metrics = rows(finished / "04-cpt/metrics.jsonl")
    assert [row["step"] for row in metrics] == list(range(1, 61))
    assert all(row["loss"] > 0 and row["grad_norm"] > 0 and row["seconds"] > 0 for row in metrics)
    losses = [row["val_loss"] for row in metrics if row["val_loss"] is not None]
    assert len(losses) == 3
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize("architecture", [LlamaConfig, Qwen2Config])
@pytest.mark.parametrize("checkpointing", [False, True])
def test_packed_documents_do_not_attend_to_each_other(architecture, checkpointing):
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
    model = AutoModelForCausalLM.from_config(architecture(vocab_size=50, num_hidden_layers=2, **shape)).train()
    if checkpointing:
        model.gradient_checkpointing_enable()
    first, second, third = [5, 6, 7, 8], [9, 10, 11], [12, 13]
    batch = collate([{"input_ids": first + second, "seq_lengths": [4, 3]}, {"input_ids": third, "seq_lengths": [2]}])
    logprobs, _ = Layout(batch["work"], "plain", 1.0, model.device).score(model, tiled=False)
    alone = [torch.tensor(each) for each in (first, second, third)]
    expected = [model(each[None, :-1]).logits[0].log_softmax(-1).gather(1, each[1:, None])[:, 0] for each in alone]
    torch.testing.assert_close(logprobs, torch.cat(expected))


def test_packing_loses_no_token_and_overfills_no_block(renderer):
    documents = [document(distinct(number), f"{number}.cbl") for number in range(10)]
    blocks = pack(documents, renderer, 160, 0, seed=0).blocks
    assert all(sum(block["seq_lengths"]) == len(block["input_ids"]) <= 160 for block in blocks)
    assert any(len(block["seq_lengths"]) > 1 for block in blocks)
    packed = [token for block in blocks for token in block["input_ids"] if token != renderer.end]
    assert sorted(packed) == sorted(token for each in documents for token in renderer.encode(each.text))


def test_fill_in_the_middle_rearranges_a_document_without_changing_it(renderer):
    prefix, suffix, middle = renderer.fim
    text = ""
    for ids in cut_into_pieces(document(FIXED), renderer, 96, fim=True, seed=0):
        assert len(ids) <= 96
        assert (ids[0], ids[-1]) == (prefix, renderer.end)
        s, m = ids.index(suffix), ids.index(middle)
        text += renderer.decode(ids[:s]) + renderer.decode(ids[m:]) + renderer.decode(ids[s:m])
    assert text == FIXED


def test_only_the_set_share_is_fill_in_the_middle_and_only_with_its_tokens(renderer):
    documents = [document(FIXED, f"{number}.cbl") for number in range(200)]
    assert 40 < pack(documents, renderer, 512, 0.3, seed=0).fim_documents < 80
    plain = make_renderer(renderer.tokenizer)
    plain.fim = None
    assert pack(documents, plain, 512, 1.0, seed=0).fim_documents == 0


def test_a_special_tokens_name_in_a_file_stays_text(renderer):
    assert renderer.end not in renderer.encode("DISPLAY '<|endoftext|>'")


def test_lora_is_merged_into_a_model_that_loads_by_its_path(prepared_copy):
    run(prepared_copy, "cpt", settings={"cpt.lora_rank": 4, "cpt.max_steps": 3})
    base, trained = (
        AutoModelForCausalLM.from_pretrained(prepared_copy / "04-cpt" / name) for name in ("base", "model")
    )
    assert torch.equal(base.model.embed_tokens.weight, trained.model.embed_tokens.weight)
    change = trained.model.layers[0].mlp.up_proj.weight - base.model.layers[0].mlp.up_proj.weight
    assert torch.linalg.matrix_rank(change, atol=1e-5) == 4
    assert not list((prepared_copy / "04-cpt/model").glob("adapter*"))


def test_the_micro_batch_does_not_change_the_loss(prepared_copy, finished):
    run(prepared_copy, "cpt", settings={"cpt.micro_batch": 2})
    ours, theirs = (
        [row["loss"] for row in rows(folder / "04-cpt/metrics.jsonl")] for folder in (prepared_copy, finished)
    )
    assert ours[:10] == pytest.approx(theirs[:10], abs=1e-4)


def test_a_model_in_a_folder_is_trained_in_bfloat16_without_losing_small_updates(prepared_copy, finished):
    start = finished / "04-cpt/model"
    run(prepared_copy, "cpt", settings={"model.name": start, "model.dtype": "bfloat16", "cpt.max_steps": 2})
    assert AutoModelForCausalLM.from_pretrained(prepared_copy / "04-cpt/model").dtype == torch.bfloat16
    assert weight_gap(prepared_copy / "04-cpt/model", start) > 0.005
    assert "model.files" in receipt(prepared_copy, "04-cpt")["settings"]


def test_a_model_that_is_not_there_is_a_clear_error(prepared_copy, tmp_path):
    failed = run(prepared_copy, "cpt", settings={"model.name": tmp_path / "no/such/model"}, expect=2)
    assert "Cannot load the model" in failed.err


@pytest.mark.parametrize(
    ("tokens", "batch", "micro_batch", "block"),
    [(10**9, 64, 4, 4096), (5 * 10**6, 32, 2, 4096), (386_000, 16, 1, 512), (10, 16, 1, 512)],
)
def test_a_small_corpus_gets_smaller_batches_and_then_shorter_blocks(tokens, batch, micro_batch, block):
    scaled = load_recipe("cobol-32b").cpt.scaled_to(tokens)
    assert (scaled.batch_size, scaled.micro_batch, scaled.block_tokens) == (batch, micro_batch, block)


def test_a_run_takes_the_smaller_steps_that_its_corpus_calls_for(prepared_copy):
    settings = {"cpt.block_tokens": 2048, "cpt.epochs": 1, "cpt.min_steps": 10**6, "cpt.max_steps": 2}
    assert "2 steps of 1 blocks of 512" in run(prepared_copy, "cpt", settings=settings).err
    for row in rows(prepared_copy / "04-cpt/metrics.jsonl"):
        assert 0 < row["tokens_per_second"] * row["seconds"] < 600


@pytest.fixture
def fetched(prepared_copy, finished, tmp_path):
    """A recipe, after the job that comes before CPT on a cluster has run with it."""
    recipe = tmp_path / "mine.toml"
    recipe.write_text(f'extends = "smoke"\nmodel.name = "{finished}/04-cpt/base"\ncpt.max_steps = 2\n')
    assert "tokenising" in hopperline("fetch", "--recipe", recipe, "--workdir", prepared_copy).err
    return recipe


def test_after_fetching_no_worker_tokenises_the_corpus(prepared_copy, fetched, finished, monkeypatch):
    monkeypatch.delattr("hopperline.renderers.text.TextRenderer.encode")
    run(prepared_copy, "cpt", recipe=fetched)
    ours, theirs = (rows(each / "04-cpt/metrics.jsonl")[0]["loss"] for each in (prepared_copy, finished))
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("change", ["damage", "recipe", "documents"])
def test_tokens_that_are_damaged_or_out_of_date_are_made_again(prepared_copy, fetched, change):
    settings = {"recipe": {"cpt.block_tokens": 128}, "documents": {"data.val_fraction": 0.4}}.get(change)
    if change == "damage":
        with (prepared_copy / ".cache/tokens/train.arrow").open("r+b") as file:
            file.seek(5000)
            file.write(b"\xff")
    assert "tokenising" in run(prepared_copy, "data-prep", "cpt", recipe=fetched, settings=settings).err
