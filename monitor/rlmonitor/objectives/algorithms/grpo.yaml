name: GRPO
summary: >-
  Compares a reward with its group's mean and deviation, so no critic is needed.
parameters:
  baseline: group_mean
  scale: group_std
  kl_coef: 0.001
  kl_estimator: k3
  aggregation: token-mean
