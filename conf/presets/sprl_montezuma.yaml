# SPRL on Montezuma's Revenge, small enough for one CPU core; needs the extra atari
method: sprl
env:
  id: wayfox/MontezumaRevenge-42x42-v0
data:
  val_levels: 8
  test_levels: 16
network:
  target: encoder
  kwargs:
    convolutions: [[16, 4, 3], [32, 3, 2]]
    picture_features: 128
rnet:
  k: 8
  negative_bias: 20
  lr: 0.001
  batches: 8
  batch_size: 64
  convolutions: [[8, 4, 3], [16, 3, 2]]
ppo:
  envs: 16
  rollout: 128
  minibatches: 8
  reward_clip: 1
optimizer:
  lr: 0.001
trainer:
  max_steps: 4883 # rollouts of 16 x 128 steps, 10 million in all
  val_check_interval: 250
  log_every_n_steps: 1
