# SPRL on ViZDoom's MyWayHome, a stand-in for DeepMind Lab; needs the extra doom
method: sprl
env:
  id: wayfox/MyWayHome-30x40-v0
  no_reward: -0.0004 # four tics at -0.0001
data:
  val_levels: 32
  test_levels: 100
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
  epochs: 3
  minibatches: 8
optimizer:
  lr: 0.0005
trainer:
  max_steps: 500 # rollouts of 16 x 128 steps, 1 million in all
  val_check_interval: 50
  log_every_n_steps: 1
