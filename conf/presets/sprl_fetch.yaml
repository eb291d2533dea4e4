# SPRL on FetchPush; needs the extra fetch
method: sprl
env:
  id: wayfox/FetchPush-v0
  no_reward: -1
  render: false # MuJoCo needs a display, or MUJOCO_GL=egl or osmesa
data:
  val_levels: 32
  test_levels: 100
network:
  target: encoder
rnet:
  k: 5
  negative_bias: 10
  lr: 0.001
ppo:
  envs: 32
  rollout: 50
  epochs: 16
  gamma: 0.95
  gae_lambda: 0.9
  entropy: 0
  hidden: 128
  # Wide actions teach where the block goes, but are too coarse to aim a push.
  spread: 0.3
  spread_rollouts: 350
optimizer:
  lr: 0.0005
trainer:
  max_steps: 3125 # rollouts of 32 x 50 steps, 5 million in all
  val_check_interval: 125
  log_every_n_steps: 1
