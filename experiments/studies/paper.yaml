# The paper's grid with its recipe, and one_best beside it: `bash slurm/submit_grid.sh`.
multi_lexsum: &grid
  settings: {config: experiments/multi_lexsum.yaml}
  systems:
    none: {model.discourse: none}
    typed: {model.discourse: typed}
    untyped: {model.discourse: untyped}
    one_best: {model.discourse: one_best}
    random: {model.discourse: random}
    ldd_only: {model.discourse: ldd_only}
  compare: ["typed:none", "untyped:none", "typed:untyped", "typed:one_best", "typed:random", "typed:ldd_only"]

elife:
  <<: *grid
  settings: {config: experiments/elife.yaml}

booksum:
  <<: *grid
  settings: {config: experiments/booksum.yaml}
