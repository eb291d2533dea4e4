# SPRL with and without a recurrent policy, on a task that needs one; needs the extra envpool
x: env.id
grid:
  seed: [0, 1, 2]
  experiment: sprl
  env.id: [envpool:MiniGrid-RedBlueDoors-6x6-v0]
  env.render: false
  data: {val_levels: 1, test_levels: 100}
  trainer: {max_steps: 50, val_check_interval: 50}
series:
  sprl: {}
  recurrent: {ppo.recurrent: true}
