# For runs of a few hundred steps on a CPU. docs/study.md has the validation results behind it.
model:
  backbone: facebook/bart-base
  noisy_tune: 0.0
  warmup_steps: 10
  gradient_checkpointing: false
