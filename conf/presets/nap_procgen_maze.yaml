# NAP on ProcGen's Maze, from the game's pixels alone; it needs the extra procgen
env:
  id: wayfox/ProcgenMaze-v0 # For Hard, add env.kwargs.difficulty=hard.
data:
  cell_pixels: 4
  levels: 200
  val_levels: 64
  batch_size: 16
network:
  target: conv
  kwargs:
    blocks: 0 # A wall is known by its own cell.
nap:
  endpoints: learned
  horizon: null
  # A wall must cost more than a detour of a hundred steps, so the floor has to be nearly free.
  goal_prior: false
  lam: 20.0
optimizer:
  lr: 0.005
  weight_decay: 0.1
trainer:
  max_steps: 1200
  val_check_interval: 600
  log_every_n_steps: 20
