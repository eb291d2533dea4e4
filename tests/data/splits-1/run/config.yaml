experiment: nap
method: nap
method_kwargs: {}
seed: 0
init: null
env:
  id: null
  kwargs: {}
  height: 5
  width: 10
  no_reward: 0.0
  success: null
  render: true
data:
  path: demos
  grid:
  - 2
  - 3
  moves: 4
  cell_pixels: 1
  channels: null
  footage: null
  levels: 1000000
  val_levels: 200
  test_levels: 1000
  frames: 2
  batch_size: 32
  workers: 0
network:
  target: conv
  kwargs:
    hidden: 4
    blocks: 0
nap:
  horizon: 3
  lam: 5.0
  margin: 0.2
  goal_prior: true
  cost_to_go: 0.5
  loss:
    target: hamming
    kwargs: {}
rnet:
  k: 3
  positive_bias: 5
  negative_bias: 5
  smoothing: 0.1
  lr: 0.005
  batches: 4
  batch_size: 256
  memory: 50000
ppo:
  envs: 64
  rollout: 32
  epochs: 2
  minibatches: 4
  gamma: 0.99
  gae_lambda: 0.95
  clip: 0.2
  entropy: 0.01
  value_weight: 0.5
  max_grad_norm: 0.5
  asynchronous: false
  hidden: 64
  reward_clip: null
  step_penalty: 0.0
  count_bonus: 0.0
sprl:
  lam: 0.02
  tolerance: 0
  exact: false
  bonus: 0.0
  budget: null
  dual_lr: 0.001
optimizer:
  lr: 0.005
  weight_decay: 0.1
  schedule_steps: null
logger:
  target: null
  kwargs: {}
callbacks: []
trainer:
  accelerator: cpu
  devices: 1
  max_steps: 2
  val_check_interval: 500
  log_every_n_steps: 10
  enable_progress_bar: false
