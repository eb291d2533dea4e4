# The whole ResNet18, with cross-entropy on the expert's action
method: baseline
network:
  target: resnet18
data:
  batch_size: 64
optimizer:
  lr: 0.003
  weight_decay: 0.2
trainer:
  max_steps: 4500
  val_check_interval: 1500
  log_every_n_steps: 20
