# SPRL and its controls on five tasks that its settings were not chosen on
x: env.id
grid:
  seed: [0, 1, 2, 3, 4, 5]
  experiment: sprl
  env.id:
    - MiniGrid-LavaCrossingS9N1-v0
    - MiniGrid-Dynamic-Obstacles-6x6-v0
    - MiniGrid-KeyCorridorS3R1-v0
    - MiniGrid-RedBlueDoors-6x6-v0
    - MountainCar-v0
  env.render: false
  data: {val_levels: 32, test_levels: 64}
  trainer: {max_steps: 70, val_check_interval: 7}
series:
  sprl: {}
  ppo: {method: ppo}
  step penalty: {method: ppo, ppo.step_penalty: 0.04}
