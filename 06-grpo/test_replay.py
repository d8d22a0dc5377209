import torch

from shapes import RATE, group_trainer, tiny_model, uneven_windows


def test_replay_adds_its_weight_times_the_gradient_of_the_texts_mean_loss(tmp_path):
    (model := tiny_model()).save_pretrained(tmp_path / "model")
    trainers = [group_trainer(tmp_path, tmp_path / "model", "sdpa", replay=share, max_steps=1) for share in (0, 0.3)]
    for trainer in trainers:
        trainer.train()
    windows = [torch.tensor([each]) for each in uneven_windows(0)]
    tokens = sum(each.numel() - 1 for each in windows)
    sum(model(each, labels=each).loss * (each.numel() - 1) / tokens for each in windows).backward()
    for start, without, replayed in zip(
        model.parameters(), *(each.model.parameters() for each in trainers), strict=True
    ):
        torch.testing.assert_close((without - replayed).cpu(), RATE * 0.3 * start.grad, atol=1e-6, rtol=1e-3)
