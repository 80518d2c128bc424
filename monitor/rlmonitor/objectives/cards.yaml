# The formula cards that every algorithm starts from. A line shows where all of its `when` holds.
terms:
  score: {symbol: score, meaning: The rollout's reward before any KL penalty}
  K: {symbol: K, meaning: The sum of the rollout's per-token KL}
  beta_r: {symbol: β_R, meaning: The weight of the KL penalty in the reward}
  R: {symbol: R, meaning: The rollout's reward}
  R_group: {symbol: R_group, meaning: The rewards of the group}
  n: {symbol: n, meaning: The rollouts of the group that have a reward}
  mu: {symbol: μ, meaning: The baseline}
  sigma: {symbol: σ, meaning: The sample standard deviation of the rewards}
  eps: {symbol: ϵ, meaning: Keeps a division finite}
  R_k: {symbol: R_k, meaning: The rollout's reward components}
  mu_k: {symbol: μ_k, meaning: Each component's baseline in the group}
  sigma_k: {symbol: σ_k, meaning: Each component's sample standard deviation}
  z: {symbol: z_k, meaning: Each component compared within the group}
  w: {symbol: w_k, meaning: The components' weights}
  r_t: {symbol: R_t, meaning: The reward at this token. The score is earned on the last one}
  V: {symbol: V, meaning: The critic's value at this token}
  V_next: {symbol: V_next, meaning: The value at the model's next token and 0 at the end}
  gamma: {symbol: γ, meaning: The discount}
  lam: {symbol: λ, meaning: The decay of GAE}
  delta: {symbol: δ, meaning: The temporal-difference error}
  G: {symbol: Â, meaning: The advantage before any whitening}
  G_next: {symbol: Â_next, meaning: The same at the model's next token and 0 at the end}
  G_mean: {symbol: m, meaning: The mean of Â}
  G_variance: {symbol: v, meaning: The sample variance of Â}
  A_recorded: {symbol: A_recorded, meaning: The advantage that the trainer recorded}
  A: {symbol: A, meaning: The token's advantage}
  lp: {symbol: log π, meaning: The token's log-probability under the policy being updated}
  lp_old: {symbol: log π_old, meaning: Its log-probability before the update}
  lp_ref: {symbol: log π_ref, meaning: Its log-probability under the reference model}
  d: {symbol: d, meaning: The response's mean of log π − log π_old}
  r: {symbol: r, meaning: The importance ratio}
  eps_low: {symbol: ε_low, meaning: How far the ratio may fall}
  eps_high: {symbol: ε_high, meaning: How far the ratio may rise}
  c: {symbol: c, meaning: The bound of the dual clip}
  unclipped: {symbol: J_plain, meaning: The objective with the ratio as it is}
  clipped: {symbol: J_clip, meaning: The objective with the ratio clipped}
  dual_clip: {symbol: J_dual, meaning: The floor under a negative advantage}
  J: {symbol: J, meaning: The policy objective. Higher is better}
  x: {symbol: x, meaning: The log-ratio of the policy to the reference}
  k: {symbol: k, meaning: The token's estimate of KL to the reference}
  k_limit: {symbol: k_max, meaning: The trainer's limit on the estimate}
  r_token: {symbol: r_token, meaning: This token's own importance ratio}
  beta: {symbol: β, meaning: The weight of KL in the loss}
  O: {symbol: O, meaning: The token's objective. The loss is its negative}
  S: {symbol: S, meaning: The sum of O over the tokens that the model wrote in this rollout}
  T: {symbol: T, meaning: The tokens that the model wrote in this rollout}
  N: {symbol: N, meaning: The tokens that the model wrote in the batch}
  B: {symbol: B, meaning: The rollouts in the batch}
  C: {symbol: C, meaning: A constant length}
  weight: {symbol: u, meaning: The weight of each of this rollout's tokens in the loss}
  L_token: {symbol: L_token, meaning: What this token adds to the loss}
  L_rollout: {symbol: L_rollout, meaning: What this rollout adds to the loss}

cards:
  - id: rewards
    title: Rewards
    lines:
      - {formula: R_group, when: {uses_group: true, by_component: false}}
      - {formula: R, when: {kl_in_reward: false, by_component: false}}
      - {formula: R = score - beta_r * K, when: {kl_in_reward: true, by_component: false}}
      - {formula: R_k, when: {by_component: true}}

  - id: baseline
    title: Baseline
    text: The other answers to the same prompt say how good this one is.
    when: {uses_group: true}
    lines:
      - {formula: mu = mean(R_group), when: {baseline: group_mean, by_component: false, alone: false}}
      - {formula: mu = (sum(R_group) - R) / (n - 1), when: {baseline: leave_one_out, by_component: false, alone: false}}
      - {formula: mu, when: {by_component: false, alone: true}}
      - {formula: sigma = std(R_group), when: {scale: group_std, by_component: false, alone: false}}
      - {formula: sigma, when: {scale: group_std, by_component: false, alone: true}}
      - {formula: sigma, when: {scale: batch_std, by_component: false}}
      - {formula: mu_k, when: {by_component: true}}
      - {formula: sigma_k, when: {scale: [group_std, batch_std], by_component: true}}

  - id: advantage
    title: Advantage
    text: A positive advantage makes the token more likely, and a negative one less.
    lines:
      - {formula: G = R - mu, when: {uses_group: true, by_component: false, scale: none}}
      - formula: G = (R - mu) / (sigma + eps)
        when: {uses_group: true, by_component: false, scale: [group_std, batch_std]}
      - {formula: z = R_k - mu_k, when: {by_component: true, scale: none}}
      - {formula: z = (R_k - mu_k) / (sigma_k + eps), when: {by_component: true, scale: [group_std, batch_std]}}
      - {formula: G = sum(w * z), when: {by_component: true}}
      - {formula: G = r_t + gamma * G_next, when: {baseline: none}}
      - {formula: delta = r_t + gamma * V_next - V, when: {baseline: critic}}
      - {formula: G = delta + gamma * lam * G_next, when: {baseline: critic}}
      - {formula: A = G, when: {advantage_from: formula, whiten: none}}
      - {formula: A = (G - G_mean) / sqrt(G_variance + 1e-8), when: {advantage_from: formula, whiten: tokens}}
      - {formula: A = (G - G_mean) / (sqrt(G_variance) + eps), when: {advantage_from: formula, whiten: rollouts}}
      - {formula: A = A_recorded, when: {advantage_from: record}}

  - id: ratio
    title: Ratio
    text: How much more likely the update has made what was sampled.
    when: {loss: clip, has_tokens: true}
    lines:
      - {formula: r = exp(lp - lp_old), when: {ratio_from: record, ratio: token}}
      - {formula: r = exp(d), when: {ratio_from: record, ratio: sequence}}
      - {formula: r, when: {ratio_from: [assumption, caller]}}

  - id: policy
    title: Policy objective
    when: {has_tokens: true}
    lines:
      - {formula: J = A * lp, when: {loss: reinforce}}
      - {formula: unclipped = r * A, when: {loss: clip}}
      - {formula: "clipped = clip(r, 1 - eps_low, 1 + eps_high) * A", when: {loss: clip}}
      - {formula: dual_clip = c * A, when: {loss: clip, floored: true}}
      - {formula: "J = min(unclipped, clipped)", when: {loss: clip, floored: false}}
      - {formula: "J = max(min(unclipped, clipped), dual_clip)", when: {loss: clip, floored: true}}

  - id: kl
    title: KL to the reference
    when: {has_reference: true}
    lines:
      - {formula: x = lp - lp_ref}
      - {formula: k = x, when: {kl_estimator: k1}}
      - {formula: k = x ** 2 / 2, when: {kl_estimator: k2}}
      - {formula: k = abs(x), when: {kl_estimator: abs}}
      - {formula: k = exp(-x) + x - 1, when: {kl_estimator: k3, kl_limited: false}}
      - {formula: "k = min(exp(-x) + x - 1, k_limit)", when: {kl_estimator: k3, kl_limited: true}}

  - id: objective
    title: Token objective
    when: {has_tokens: true}
    lines:
      - {formula: O = J, when: {kl_in_loss: false}}
      - {formula: O = J - beta * k, when: {kl_in_loss: true, kl_times_ratio: false}}
      - {formula: O = J - beta * k * r_token, when: {kl_in_loss: true, kl_times_ratio: true}}

  - id: aggregate
    title: Share of the loss
    text: The trainer minimises the sum of these shares. An entropy bonus and a critic's loss are not included.
    when: {has_tokens: true}
    lines:
      - {formula: weight = 1 / N, when: {aggregation: token-mean, masked: false}}
      - {formula: weight = 1, when: {aggregation: token-sum, masked: false}}
      - {formula: weight = 1 / B, when: {aggregation: seq-mean-token-sum, masked: false}}
      - {formula: weight = 1 / (B * T), when: {aggregation: seq-mean-token-mean, masked: false}}
      - {formula: weight = 1 / (B * C), when: {aggregation: seq-mean-token-sum-norm, masked: false}}
      - {formula: L_token = -weight * O, when: {masked: false}}
      - {formula: L_rollout = -weight * S, when: {masked: false}}
      - {formula: L_token = 0, when: {masked: true}}
