# nap_forecast with fewer and with more demonstrations than the 30 of the sweep `forecast`
x: data.levels
grid:
  experiment: nap_forecast
  env.render: false
  seed: [0, 1, 2]
series:
  jewelhunt: {data.levels: [3, 10, 1000]}
  traffic: {env.id: wayfox/Traffic-v0, data.levels: 300}
  bounce: {env.id: wayfox/Bounce-v0, data.levels: 300}
  meadow: {env.id: wayfox/Meadow-v0, data.levels: 300}
  gates: {env.id: wayfox/Gates-v0, data.levels: 300}
  reef: {env.id: wayfox/Reef-v0, data.levels: 300}
