# SPRL and its controls on four of MiniGrid's tasks with a rare reward; needs the extra envpool
x: env.id
grid:
  experiment: sprl
  env.render: false
  data: {val_levels: 16, test_levels: 100}
series:
  sprl:
    - &door
      env.id: envpool:MiniGrid-DoorKey-8x8-v0
      seed: &six [0, 1, 2, 3, 4, 5]
      trainer: {max_steps: 97, val_check_interval: 97}
    - &doors
      env.id: envpool:MiniGrid-RedBlueDoors-6x6-v0
      data.test_levels: 500
      seed: *six
      trainer: {max_steps: 146, val_check_interval: 146}
    - &corridor
      env.id: envpool:MiniGrid-KeyCorridorS3R3-v0
      seed: *six
      trainer: {max_steps: 244, val_check_interval: 244}
    - &rooms
      env.id: envpool:MiniGrid-MultiRoom-N6-v0
      seed: *six
      trainer: {max_steps: 976, val_check_interval: 976}
  exact repeats:
    - {<<: [&exact {seed: [0, 1, 2], sprl.beta: 0}, *door]}
    - {<<: [*exact, *doors]}
    - {<<: [*exact, *corridor]}
    - {<<: [*exact, *rooms], seed: 0}
  ppo:
    - {<<: [&ppo {seed: [0, 1, 2], method: ppo}, *door]}
    - {<<: [*ppo, *doors]}
    - {<<: [*ppo, *corridor]}
    - {<<: [*ppo, *rooms], seed: 0}
