# Test success at 5x10 against the number of trajectories
x: data.levels
series:
  nap: {data.levels: [3, 10, 30, 100, 1000], seed: [0, 1, 2]}
  nap_resnet18:
    - {experiment: nap_resnet18, data.levels: [3, 10]}
    - {experiment: nap_resnet18, data.levels: 30, seed: [0, 1, 2]}
    - {experiment: nap_resnet18, data.levels: [100, 1000]}
  baseline:
    - {experiment: baseline, data.levels: [3, 10]}
    - {experiment: baseline, data.levels: 30, seed: [0, 1, 2]}
    - {experiment: baseline, data.levels: [100, 1000]}
