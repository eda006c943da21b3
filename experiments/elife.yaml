# eLife with the paper's recipe, which the defaults hold.
data:
  source: elife
  max_target_tokens: 768
