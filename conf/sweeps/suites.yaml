# SPRL and its controls on the published suites, cut short; needs the extras atari, doom and envpool
x: env.id
grid:
  env.render: false
series:
  sprl:
    - &home
      experiment: sprl_doom
      env.id: wayfox/MyWayHome-30x40-v0
      seed: [0, 1, 2]
      data.val_levels: 1
      trainer: {max_steps: 150, val_check_interval: 150}
  exact repeats: {<<: *home, sprl.beta: 0}
  ppo:
    # Without standardised pictures, PPO does better here.
    - {<<: *home, method: ppo, ppo.standardise: false}
