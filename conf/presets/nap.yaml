# NAP with the small advection network and the goal prior
network:
  target: advection
nap:
  # At the published 0.625, a fox priced as an obstacle can end up beyond the perturbation's reach.
  lam: 5.0
optimizer:
  lr: 0.02
trainer:
  max_steps: 300
  val_check_interval: 150
  log_every_n_steps: 10
