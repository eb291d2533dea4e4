# SPRL and its controls on four more of MiniGrid's tasks that its settings were chosen on
x: env.id
grid:
  seed: [0, 1, 2, 3, 4, 5]
  experiment: sprl
  env.id:
    - MiniGrid-LavaGapS7-v0
    - MiniGrid-SimpleCrossingS9N1-v0
    - MiniGrid-Unlock-v0
    - MiniGrid-MultiRoom-N2-S4-v0
  env.render: false
  data: {val_levels: 32, test_levels: 64}
  trainer: {max_steps: 70, val_check_interval: 7}
series:
  sprl: {}
  ppo: {method: ppo}
  step penalty: {method: ppo, ppo.step_penalty: 0.04}
