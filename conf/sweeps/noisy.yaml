# SPRL and its controls where no observation is seen twice; faster with the extra envpool
x: env.id
grid:
  seed: [0, 1, 2]
  experiment: sprl
  env.id: [wayfox/NoisyDoorKey-8x8-v0, wayfox/NoisyKeyCorridorS3R2-v0]
  env.render: false
  data: {val_levels: 1, test_levels: 32}
  trainer: {max_steps: 97, val_check_interval: 97}
series:
  sprl: {}
  exact repeats: {sprl.beta: 0}
  count bonus: {method: ppo, ppo.count_bonus: 0.005}
  ppo: {method: ppo}
