# Laid over sprl when sprl.lam, sprl.bonus or sprl.budget is given: the published form's settings
sprl:
  lam: 0.04
  tolerance: 0
trainer:
  val_check_interval: 100
