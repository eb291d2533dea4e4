# SPRL and its controls on three tasks that its settings were not chosen on; needs the extra envpool
x: env.id
grid:
  seed: [0, 1]
  experiment: sprl
  env.id:
    - envpool:MiniGrid-DoorKey-16x16-v0
    - envpool:MiniGrid-KeyCorridorS4R3-v0
    - envpool:MiniGrid-ObstructedMaze-1Dlhb-v0
  env.render: false
  data: {val_levels: 8, test_levels: 32}
  trainer: {max_steps: 244, val_check_interval: 244}
series:
  sprl: {}
  exact repeats: {sprl.beta: 0}
  ppo: {method: ppo}
