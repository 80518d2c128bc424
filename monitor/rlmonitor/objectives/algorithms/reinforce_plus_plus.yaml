name: REINFORCE++
summary: >-
  Whitens each token's return over the whole batch, and clips as PPO does. Groups play no part.
parameters:
  baseline: none
  whiten: tokens
  aggregation: token-mean
