name: GDPO
summary: >-
  Normalises each reward component within the group before adding them, then whitens over the batch, as verl does.
parameters:
  baseline: group_mean
  scale: group_std
  per_component: true
  whiten: tokens
  aggregation: token-mean
