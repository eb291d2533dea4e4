# SPRL and its controls on the published suites, cut short; needs the extras atari, doom and envpool
x: env.id
grid:
  env.render: false
series:
  sprl:
    - &reach
      experiment: sprl_fetch
      env.id: envpool:FetchReach-v4
      ppo.spread_rollouts: 20
      data.test_levels: 200
      trainer: {max_steps: 40, val_check_interval: 40}
    - &push
      experiment: sprl_fetch
      env.id: envpool:FetchPush-v4
      data.test_levels: 200
      trainer.max_steps: 625
    - &home
      experiment: sprl_doom
      env.id: wayfox/MyWayHome-30x40-v0
      seed: [0, 1, 2]
      data.val_levels: 1
      trainer: {max_steps: 150, val_check_interval: 150}
    - {experiment: sprl_montezuma, env.id: wayfox/MontezumaRevenge-42x42-v0, trainer.max_steps: 550}
  exact repeats: {<<: *home, sprl.beta: 0}
  ppo:
    - {<<: *reach, method: ppo}
    - {<<: *push, method: ppo}
    # Without standardised pictures, PPO does better here.
    - {<<: *home, method: ppo, ppo.standardise: false}
