# `make demo`: a few minutes of fine-tuning on the bundled, model-written sample.
run_dir: runs/demo
model:
  backbone: facebook/bart-base
  learning_rate: 1.0e-4
  warmup_steps: 3
  gradient_checkpointing: false
  decoding:
    min_length: 50
data:
  source: sample
  max_source_tokens: 2048
  max_target_tokens: 112
trainer:
  max_epochs: 2
  log_every_n_steps: 2
  devices: 1
