# PPO on four rooms at 11x11, or any env.id
method: ppo
env:
  id: wayfox/FourRooms-11x11-v0
data:
  val_levels: 64
network:
  target: encoder
ppo: # tuned for plain PPO
  epochs: 4
  gamma: 0.95
  gae_lambda: 0.8
optimizer:
  lr: 0.003
trainer:
  max_steps: 391 # rollouts of 64 x 32 steps, 800,768 in all
  val_check_interval: 100
  log_every_n_steps: 1
