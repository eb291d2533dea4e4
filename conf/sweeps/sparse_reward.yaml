# SPRL and its controls on five of the tasks that its settings were chosen on
x: env.id
grid:
  seed: [0, 1, 2, 3, 4, 5]
  experiment: sprl
  env.render: false
  data: {val_levels: 32, test_levels: 64}
series:
  sprl:
    - &rooms7 {env.id: wayfox/FourRooms-7x7-v0, trainer: {max_steps: 40, val_check_interval: 4}}
    - &rooms11 {env.id: wayfox/FourRooms-11x11-v0, trainer: {max_steps: 200, val_check_interval: 20}}
    - &key7 {env.id: wayfox/KeyDoor-7x7-v0, trainer: {max_steps: 60, val_check_interval: 6}}
    - &key11 {env.id: wayfox/KeyDoor-11x11-v0, trainer: {max_steps: 200, val_check_interval: 20}}
    - &stock {env.id: MiniGrid-DoorKey-6x6-v0, trainer: {max_steps: 60, val_check_interval: 6}}
  ppo: # These three share all of PPO's settings with sprl.
    - {<<: *rooms7, method: ppo}
    - {<<: *rooms11, method: ppo}
    - {<<: *key7, method: ppo}
    - {<<: *key11, method: ppo}
    - {<<: *stock, method: ppo}
  step penalty:
    - {<<: [*rooms7, &penalty {method: ppo, ppo.step_penalty: 0.04}]}
    - {<<: [*rooms11, *penalty]}
    - {<<: [*key7, *penalty]}
    - {<<: [*key11, *penalty]}
    - {<<: [*stock, *penalty]}
  sprl without the cost:
    - {<<: *rooms11, sprl.beta: 0}
    - {<<: *key11, sprl.beta: 0}
  tuned ppo: # On key and door, nothing that was tried beats the shared settings.
    - {<<: *rooms11, experiment: ppo}
  tuned step penalty:
    - {<<: [*rooms11, *penalty], ppo.gae_lambda: 0.7}
    - {<<: [*key11, *penalty], ppo.entropy: 0.06}
