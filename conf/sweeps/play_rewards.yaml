# nap_play in one small game, which is paid for in different ways
x: env.kwargs.pay
grid:
  experiment: nap_play
  env:
    id: benchmarks.play_limits:Paid-v0
    kwargs: {pay: [plain, gem, steps, dear, noise, shaped, exit, survive, pellets, lives]}
    render: false
series:
  nap_play: {}
