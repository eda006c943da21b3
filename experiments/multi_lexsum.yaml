# Multi-LexSum with the paper's recipe, which the defaults hold.
data:
  source: multi_lexsum
  max_target_tokens: 1024
