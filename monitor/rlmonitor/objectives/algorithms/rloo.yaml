name: RLOO
summary: >-
  Compares a reward with the mean of the other rollouts of its group.
parameters:
  baseline: leave_one_out
  scale: none
  aggregation: token-mean
