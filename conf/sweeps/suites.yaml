# SPRL and PPO on the three published suites, with networks that are small enough for one CPU core
x: experiment
grid:
  env.render: false
series:
  sprl:
    - &doom
      experiment: sprl_doom
      env.kwargs.small_screen: true
      network.kwargs: {convolutions: [[[16, 4, 4], [32, 3, 2]]], picture_features: 128}
      rnet: {convolutions: [[[8, 4, 4], [16, 3, 2]]], batches: 6}
      ppo: {envs: 16, rollout: 64, epochs: 3, clip: 0.2, hidden: 64}
      optimizer.lr: 0.001
      data: {val_levels: 16, test_levels: 48}
      trainer: {max_steps: 500, val_check_interval: 50}
    - &fetch
      experiment: sprl_fetch
      ppo.hidden: 128
      data: {val_levels: 48, test_levels: 100}
      trainer: {max_steps: 120, val_check_interval: 20}
    - &montezuma
      experiment: sprl_montezuma
      network.kwargs: {convolutions: [[[16, 4, 4], [16, 3, 2]]], picture_features: 128}
      rnet: {convolutions: [[[8, 4, 4], [16, 3, 2]]], batches: 6}
      ppo: {clip: 0.2, hidden: 64}
      optimizer.lr: 0.001
      data: {val_levels: 4, test_levels: 8}
      trainer: {max_steps: 150, val_check_interval: 30}
  ppo:
    - {<<: *doom, method: ppo}
    - {<<: *fetch, method: ppo}
    - {<<: *montezuma, method: ppo}
