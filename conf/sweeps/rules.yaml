# Learned rules with nothing given but the id, and PPO and nap_play as controls
x: env.id
grid:
  experiment: rules
  env.render: false
  data: {val_levels: 1, test_levels: 50}
series:
  rules:
    - {env.id: &door MiniGrid-DoorKey-8x8-v0, seed: &seeds [0, 1, 2], play.steps: 2000, data.test_levels: 100}
    - env.id: [MiniGrid-UnlockPickup-v0, MiniGrid-KeyCorridorS3R3-v0, MiniGrid-ObstructedMaze-1Dlhb-v0, Taxi-v4]
      seed: *seeds
    - {env.id: [wayfox/JewelHunt-v0, wayfox/Currents-v0, FrozenLake-v1], seed: *seeds, data.test_levels: 200}
    - {env: {id: CliffWalking-v1, kwargs.max_episode_steps: 500}, seed: *seeds, data.test_levels: 1}
    - &minatar
      env.id: MinAtar/Asterix-v1
      env.kwargs.max_episode_steps: 2501
      seed: *seeds
      data.test_levels: 3
    - {<<: *minatar, env.id: MinAtar/Freeway-v1, data.test_levels: 2}
    - {<<: *minatar, env.id: MinAtar/Breakout-v1, play.steps: 30000, data.test_levels: 12}
    - {<<: *minatar, env.id: MinAtar/SpaceInvaders-v1, play.steps: 30000, data.test_levels: 6}
    - {<<: *minatar, env.id: MinAtar/Seaquest-v1, play.steps: 30000, data.test_levels: 8}
  nap_play:
    - {experiment: nap_play, env.id: *door, play.steps: 2000, data.test_levels: 16}
    - {experiment: nap_play, env.id: MiniGrid-UnlockPickup-v0, data.test_levels: 8}
  # A step of the Trainer is a rollout of 2,048 steps.
  ppo:
    - <<: &ppo {experiment: ppo, ppo: {gamma: 0.99, gae_lambda: 0.9}, optimizer.lr: 0.002, trainer.limit_val_batches: 0}
      env.id: Taxi-v4
      trainer.max_steps: [5, 489]
    - &tiles
      <<: *ppo
      network.kwargs: {convolutions: [[[8, 8, 8], [16, 3, 1]]], picture_features: 128}
      env.id: wayfox/Currents-v0
      trainer.max_steps: 5
    - &whole
      <<: *tiles
      env: {pixels: true, kwargs: {tile_size: 8, highlight: false}}
      env.id: *door
      trainer.max_steps: [1, 98]
    - {<<: *whole, env.id: MiniGrid-UnlockPickup-v0, trainer.max_steps: 5}
    - <<: *ppo
      network.kwargs: {convolutions: [[[16, 3, 1]]], picture_features: 128}
      env.id: MinAtar/Breakout-v1
      trainer.max_steps: 10
