name: Dr.GRPO
summary: >-
  GRPO without dividing by the deviation or by the response's length, which favour easy prompts and long failures.
parameters:
  baseline: group_mean
  scale: none
  aggregation: seq-mean-token-sum-norm
