# SPRL and PPO on the three published suites, with networks that are small enough for one CPU core
x: experiment
grid:
  env.render: false
series:
  sprl:
    - &doom
      experiment: sprl_doom
      seed: [0, 1, 2]
      env.kwargs: {small_screen: true, half_size: true}
      network.kwargs: &policy {convolutions: [[[16, 4, 3], [32, 3, 2]]], picture_features: 128}
      rnet: &rnet {convolutions: [[[8, 4, 3], [16, 3, 2]]], batches: 8, batch_size: 64, lr: 0.001}
      ppo: {envs: 16, rollout: 128, epochs: 3, minibatches: 8, clip: 0.2, hidden: 64}
      optimizer.lr: 0.0005
      data: {val_levels: 32, test_levels: 100}
      trainer: {max_steps: 350, val_check_interval: 50}
    - &fetch
      experiment: sprl_fetch
      env: {kwargs.rescaled: true, no_reward: 0}
      ppo: {hidden: 128, gamma: 0.95, gae_lambda: 0.9}
      optimizer.lr: 0.001
      data: {val_levels: 32, test_levels: 200}
      trainer: {max_steps: 60, val_check_interval: 60}
    - &montezuma
      experiment: sprl_montezuma
      env.kwargs.half_size: true
      network.kwargs: *policy
      rnet: *rnet
      ppo: {envs: 16, rollout: 128, minibatches: 8, clip: 0.2, hidden: 64}
      optimizer.lr: 0.0005
      data: {val_levels: 4, test_levels: 16}
      trainer: {max_steps: 40, val_check_interval: 40}
  ppo:
    - {<<: *doom, method: ppo}
    - {<<: *fetch, method: ppo}
    - {<<: *montezuma, method: ppo}
