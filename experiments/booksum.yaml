# BookSum with the paper's recipe, which the defaults hold.
data:
  source: booksum
  max_target_tokens: 1024
