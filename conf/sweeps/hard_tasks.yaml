# SPRL and its strongest control on five of MiniGrid's hardest tasks; needs the extra envpool
x: env.id
grid:
  experiment: sprl
  env.render: false
  data: {val_levels: 16, test_levels: 100}
series:
  sprl:
    - &door
      env.id: envpool:MiniGrid-DoorKey-16x16-v0
      seed: [0, 1, 2]
      trainer: {max_steps: 293, val_check_interval: 293}
    - &corridor
      env.id: envpool:MiniGrid-KeyCorridorS6R3-v0
      trainer: {max_steps: 1953, val_check_interval: 250}
    - &maze
      env.id: envpool:MiniGrid-ObstructedMaze-2Dlh-v0
      trainer: {max_steps: 2441, val_check_interval: 250}
    - &untuned
      env.id: [envpool:MiniGrid-KeyCorridorS4R3-v0, envpool:MiniGrid-MultiRoom-N6-v0]
      trainer: {max_steps: 488, val_check_interval: 244}
  exact repeats:
    - {<<: [&exact {seed: 0, sprl.beta: 0}, *door]}
    - {<<: [*exact, *corridor]}
    - {<<: [*exact, *maze]}
    - {<<: [*exact, *untuned]}
