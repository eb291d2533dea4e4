# SPRL on MiniGrid's rendered pictures, with a convolutional policy and RNet
method: sprl
env:
  id: wayfox/FourRooms-7x7-v0
  pixels: true
  kwargs: {tile_size: 8}
data:
  val_levels: 64
network:
  target: encoder
  kwargs:
    convolutions: [[8, 8, 8], [16, 3, 1]] # the first reads each tile alone
    picture_features: 128
rnet:
  convolutions: [[8, 8, 8], [16, 3, 1]]
  lr: 0.002
ppo:
  epochs: 4
  gae_lambda: 0.9
optimizer:
  lr: 0.002
trainer:
  max_steps: 60 # rollouts of 64 x 32 steps, 122,880 in all
  val_check_interval: 6
  log_every_n_steps: 1
