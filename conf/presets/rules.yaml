# Learns a tile game's rules from 10,000 steps of play, and searches them
method: rules
env:
  id: wayfox/Boxoban-v0
data:
  val_levels: 4
  test_levels: 100
trainer:
  accelerator: cpu
  max_epochs: -1 # play.steps ends the run
  val_check_interval: 10000 # updates, and at the end
  log_every_n_steps: 1
