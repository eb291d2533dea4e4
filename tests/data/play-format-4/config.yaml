experiment: nap_play
method: nap_play
method_kwargs: {}
seed: 0
init: null
env:
  id: null
  kwargs: {}
  height: 4
  width: 4
  no_reward: 0.0
  success: null
  pixels: false
  repeat: 1
  render: false
data:
  path: null
  tracks: null
  columns: {}
  video: null
  picture: null
  grid:
  - 4
  - 4
  crop: null
  channels_first: null
  moves: null
  cell_pixels: 2
  channels: null
  footage: null
  levels: 1000
  val_levels: 2
  test_levels: 4
  frames: 2
  batch_size: 32
  workers: 0
network:
  target: play
  kwargs:
    hidden: 8
    horizon: 2
nap:
  horizon: 32
  lam: 0.625
  margin: 0.2
  goal_prior: true
  cost_to_go: 0.5
  backend: auto
  endpoints: given
  loss:
    target: hamming
    kwargs: {}
forecast:
  share: 0.8
  symmetries: true
  veto: true
  price_lr: 0.01
  solver_weight: 0.1
  keep_prices: true
  greedy: false
play:
  steps: 300
  rounds: 3
  memory: 50000
  effort: 0.05
  pictures_only: false
  discount: 0.97
  caution: 0.2
  greedy: false
  random: false
rules:
  budget: 2000000
  depth: null
rnet:
  k: 3
  positive_bias: 5
  negative_bias: 5
  smoothing: 0.1
  lr: 0.005
  batches: 4
  batch_size: 256
  memory: 50000
  convolutions: []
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
  standardise: true
  reward_clip: null
  step_penalty: 0.0
  count_bonus: 0.0
  recurrent: false
sprl:
  lam: null
  tolerance: 1
  exact: false
  bonus: 0.0
  budget: null
  dual_lr: 0.001
  beta: 0.7
  barrier: 0.06
  fade: 1.0
  step_penalty: 0.01
  memory: 256
optimizer:
  lr: 0.004
  weight_decay: 0.01
  schedule_steps: null
logger:
  target: null
  kwargs: {}
callbacks: []
trainer:
  accelerator: cpu
  devices: 1
  max_epochs: -1
  val_check_interval: 10000
  max_steps: 26
  enable_progress_bar: false
