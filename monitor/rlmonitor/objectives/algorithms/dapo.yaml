name: DAPO
summary: >-
  GRPO with more room above in the clip, no KL, and equal weight for each token of the batch.
parameters:
  baseline: group_mean
  scale: group_std
  clip_low: 0.2
  clip_high: 0.28
  aggregation: token-mean
