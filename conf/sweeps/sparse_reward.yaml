# SPRL and its controls on four rooms, and on key and door
x: env.id
grid:
  experiment: sprl
  env.render: false
  data: {val_levels: 32, test_levels: 64}
series:
  sprl:
    - &rooms7
      env.id: wayfox/FourRooms-7x7-v0
      seed: &six [0, 1, 2, 3, 4, 5]
      trainer: {max_steps: 40, val_check_interval: 4}
    - &rooms11
      env.id: wayfox/FourRooms-11x11-v0
      seed: *six
      trainer: &long {max_steps: 200, val_check_interval: 20}
    - &key7
      env.id: wayfox/KeyDoor-7x7-v0
      seed: *six
      trainer: &short {max_steps: 60, val_check_interval: 6}
    - &key11 {env.id: wayfox/KeyDoor-11x11-v0, seed: *six, trainer: *long}
    - &stock {env.id: MiniGrid-DoorKey-6x6-v0, seed: *six, trainer: *short}
  ppo:
    - {<<: [&ppo {seed: [0, 1, 2], method: ppo}, *rooms7]}
    - {<<: [*ppo, *rooms11]}
    - {<<: [*ppo, *key7]}
    - {<<: [*ppo, *key11]}
    - {<<: [*ppo, *stock]}
  step penalty: # At 11x11 it has settings of its own for each task.
    - {<<: [&penalty {<<: *ppo, ppo.step_penalty: 0.04, ppo.entropy: 0.03}, *rooms7]}
    - {<<: [*penalty, *rooms11], ppo.gae_lambda: 0.7}
    - {<<: [*penalty, *key7]}
    - {<<: [*penalty, *key11], ppo.entropy: 0.06}
    - {<<: [*penalty, *stock]}
  exact repeats:
    - {<<: [&exact {seed: [0, 1, 2], sprl.beta: 0}, *rooms11]}
    - {<<: [*exact, *key11]}
