# PPO with the k-shortest-path cost and an RNet that learns as it goes
method: sprl
env:
  id: wayfox/FourRooms-11x11-v0
data:
  val_levels: 64
network:
  target: encoder
ppo:
  epochs: 4
  gae_lambda: 0.9
optimizer:
  lr: 0.003
trainer:
  max_steps: 391 # rollouts of 64 x 32 steps, 800,768 in all
  val_check_interval: 20
  log_every_n_steps: 1
