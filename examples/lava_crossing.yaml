# NAP or the baseline on LavaCrossing S11N5, played in the environment of lava_crossing.py
experiment: nap # the world stands still, so there is no motion to forecast
env:
  id: examples.lava_crossing:LavaCrossing-v0
data:
  grid: [11, 11]
  batch_size: 32
  val_levels: 32
  test_levels: 200
trainer:
  max_steps: 400
  val_check_interval: 200
