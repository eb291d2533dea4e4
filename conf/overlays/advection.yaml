# Laid over nap if its network is advection, which has few weights and learns them soon
nap:
  margin: 0.4 # At 0.2, training on a few levels can stall before every box is costly.
optimizer:
  lr: 0.05
trainer:
  max_steps: 120
