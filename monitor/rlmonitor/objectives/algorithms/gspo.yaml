name: GSPO
summary: >-
  GRPO's advantage with one ratio for the whole response, the geometric mean of its tokens' ratios.
parameters:
  baseline: group_mean
  scale: group_std
  ratio: sequence
  clip_low: 0.0003
  clip_high: 0.0004
  dual_clip: null
  aggregation: seq-mean-token-mean
