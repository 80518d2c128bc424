name: PPO
summary: >-
  A critic gives each token its own advantage (GAE), and a clipped ratio limits the update.
parameters:
  baseline: critic
  whiten: tokens
  gamma: 1.0
  lam: 1.0
  aggregation: token-mean
