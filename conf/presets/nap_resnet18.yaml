# NAP with the published network, ResNet18, and no goal prior
network:
  target: resnet18
nap:
  horizon: 8
  goal_prior: false
optimizer:
  lr: 0.004
  weight_decay: 0.3
trainer:
  max_steps: 6000
  val_check_interval: 1000
  log_every_n_steps: 20
