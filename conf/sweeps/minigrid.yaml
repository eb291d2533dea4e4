# SPRL and its controls on eight of MiniGrid's tasks and MountainCar; needs the extra envpool
x: env.id
grid:
  experiment: sprl
  env.id:
    - envpool:MiniGrid-LavaGapS7-v0
    - envpool:MiniGrid-SimpleCrossingS9N1-v0
    - envpool:MiniGrid-Unlock-v0
    - envpool:MiniGrid-MultiRoom-N2-S4-v0
    - envpool:MiniGrid-LavaCrossingS9N1-v0
    - envpool:MiniGrid-Dynamic-Obstacles-6x6-v0
    - envpool:MiniGrid-KeyCorridorS3R1-v0
    - envpool:MiniGrid-RedBlueDoors-6x6-v0
    - MountainCar-v0
  env.render: false
  data: {val_levels: 32, test_levels: 64}
  trainer: {max_steps: 70, val_check_interval: 7}
series:
  sprl: {seed: [0, 1, 2, 3, 4, 5]}
  ppo: {seed: [0, 1, 2], method: ppo}
  step penalty: {seed: [0, 1, 2], method: ppo, ppo.step_penalty: 0.04, ppo.entropy: 0.03}
