# NAP with no expert: it learns a game from its pictures and 10,000 steps of play
method: nap_play
network:
  target: play
data:
  cell_pixels: 4 # at most; never more than the picture has
  val_levels: 16
  test_levels: 200
optimizer:
  lr: 0.004
  weight_decay: 0.01
trainer:
  max_epochs: -1 # play.steps ends the run
  val_check_interval: 10000 # updates, and at the end
