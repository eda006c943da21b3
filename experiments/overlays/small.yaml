# For runs of a few hundred steps on a CPU.
model:
  backbone: facebook/bart-base
  warmup_steps: 10
  gradient_checkpointing: false
