# nap_play in one small game, with one of its rules changed at a time
x: env.kwargs.rule
grid:
  experiment: nap_play
  env:
    id: benchmarks.play_limits:Yard-v0
    kwargs: {rule: [plain, large, thorns, heading, chaser, key]}
    render: false
series:
  nap_play: {}
