# ProcGen's Maze on Easy, against the number of training levels; it needs the extra procgen
x: data.levels
grid:
  experiment: nap_procgen_maze
  data.levels: [20, 50, 200, 500]
  env.render: false
series:
  nap: {seed: [0, 1, 2]}
  # It has the same demonstrations, steps and network for the endpoints, but no solver.
  baseline:
    method: baseline
    network.kwargs.blocks: 3
    data.batch_size: 32
