# SPRL and PPO from rendered pictures, on both 7x7 tasks
x: env.id
grid:
  seed: [0, 1, 2]
  experiment: sprl_pixels
  env.id: [wayfox/FourRooms-7x7-v0, wayfox/KeyDoor-7x7-v0]
  env.render: false
  data: {val_levels: 32, test_levels: 64}
series:
  sprl: {}
  ppo: {method: ppo}
