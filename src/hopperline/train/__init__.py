"""Continued pretraining (CPT), supervised fine-tuning (SFT) and GRPO, with the curriculum and the supervisor."""
