name: REINFORCE
summary: >-
  Weights each token's log-probability by the return that follows it, with no baseline, ratio or clip.
parameters:
  baseline: none
  loss: reinforce
  aggregation: seq-mean-token-sum
