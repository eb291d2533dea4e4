# nap_forecast and its controls, from 30 demonstrations of each world
x: env.id
grid:
  experiment: nap_forecast
  env:
    id: [wayfox/JewelHunt-v0, wayfox/Traffic-v0, wayfox/Bounce-v0, wayfox/Meadow-v0, wayfox/Gates-v0, wayfox/Reef-v0]
    render: false
  data.levels: 30
  seed: [0, 1, 2]
series:
  nap_forecast: {}
  # The next three start from the run of that series which has the same world and seed.
  no hamming loss:
    init: nap_forecast
    forecast: {share: 0, keep_prices: false, solver_weight: 0}
    trainer.max_steps: 125
  greedy step:
    init: nap_forecast
    forecast: {share: 0, price_lr: 0, greedy: true}
    trainer.max_steps: 1
  nothing moves:
    init: nap_forecast
    forecast: {share: 0, price_lr: 0}
    network.kwargs.still: true
    trainer.max_steps: 1
  conv:
    experiment: nap
    network.target: conv
    optimizer: {lr: 0.005, weight_decay: 0.1}
    trainer: {max_steps: 1500, val_check_interval: 500}
  resnet:
    experiment: baseline
    data.batch_size: 32
    trainer: {max_steps: 240, val_check_interval: 240}
