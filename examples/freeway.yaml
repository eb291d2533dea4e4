# NAP on MinAtar's Freeway, from 100 crossings of the expert in freeway.py
experiment: nap
env:
  id: examples.freeway:Freeway-v0
data:
  moves: [[-1, 0], [1, 0]] # up and down
  cell_pixels: 1
  levels: 100
  batch_size: 128
network:
  target: examples.freeway:Lanes
nap:
  horizon: 8
  lam: 2.0
  margin: 0.5
optimizer:
  lr: 0.005
  weight_decay: 0.1
trainer:
  max_steps: 400
  val_check_interval: 400
