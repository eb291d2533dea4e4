# Laid over ppo and sprl when sprl.lam is given: the published form's settings
sprl:
  tolerance: 0
ppo:
  entropy: 0.03
  standardise: false
optimizer:
  lr: 0.008
trainer:
  val_check_interval: 100
