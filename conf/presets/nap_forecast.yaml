# NAP that learns how the world moves: 500 steps for the forecast, then 125 for the costs
method: nap_forecast
network:
  target: forecast
data:
  batch_size: 8
  val_levels: 64
nap:
  horizon: 12
  lam: 5.0
optimizer:
  lr: 0.004
  weight_decay: 0.01
trainer:
  max_steps: 625
  val_check_interval: 625
  log_every_n_steps: 10
