# Does the recipe learn, and does discourse help? Sized for two CPU cores; docs/study.md has the results.
# $DATA is a folder with gum and elife. No run validates in training: each is scored at its last step.

# One change at a time to the paper's recipe. The lowest validation loss sets the rate, the noise and
# the offset of overlays/small.yaml.
recipe:
  settings:
    <<: &gum
      data.source: $DATA/gum
      data.test_on_validation: true
      data.max_source_tokens: 512
      data.max_target_tokens: 96
      data.selection: head
      data.eval_batch_size: 10
      data.num_workers: 0
      trainer.limit_val_batches: 0
    model.backbone: facebook/bart-base
    model.warmup_steps: 5
    model.gradient_checkpointing: false
    trainer.max_steps: 48
  systems:
    default:
    rate_3e-9: {model.learning_rate: 3.0e-9}
    rate_1e-4: {model.learning_rate: 1.0e-4}
    no_noise: {model.noisy_tune: 0.0}
    offset_0: {model.discourse_offset: 0.0}
  seeds: [1]
  split: validation
  compare: ["rate_3e-9:default", "rate_1e-4:default", "no_noise:default", "offset_0:default"]
  report: {metrics: rouge, baselines: none}

# Gold trees.
gum:
  settings:
    config: experiments/overlays/small.yaml
    <<: *gum
    trainer.max_epochs: 1
  systems:
    none: {model.discourse: none}
    typed: {model.discourse: typed}
    untyped: {model.discourse: untyped}
    random: {model.discourse: random}
  seeds: [1, 2]
  compare: ["typed:none", "untyped:none", "random:none", "typed:untyped", "typed:random"]
  report: {metrics: rouge, baselines: leadk}

# Parsed trees. The paper's claim that uncertainty helps is typed against one_best.
elife:
  settings:
    config: experiments/overlays/small.yaml
    data.source: $DATA/elife
    data.max_source_tokens: 1024
    data.selection: head  # an article opens with its abstract
    data.max_train_documents: 100
    data.eval_batch_size: 13
    data.num_workers: 0
    model.decoding.min_length: 300  # the digests average about 500 tokens
    trainer.max_epochs: 1
    trainer.limit_val_batches: 0
  systems:
    none: {model.discourse: none}
    one_best: {model.discourse: one_best}
    typed: {model.discourse: typed}
  seeds: [1, 2]
  compare: ["typed:none", "one_best:none", "typed:one_best", "typed:Lead-K", "typed:Extractive"]
  report: {metrics: rouge, baselines: "lead3,leadk,extractive"}
