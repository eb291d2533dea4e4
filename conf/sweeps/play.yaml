# nap_play with nothing given but the id, and its controls. Every run also scores random play.
x: env.id
grid:
  experiment: nap_play
  env.render: false
  seed: [0, 1, 2]
series:
  nap_play:
    - env.id: &games
        - wayfox/JewelHunt-v0
        - wayfox/Traffic-v0
        - wayfox/Bounce-v0
        - wayfox/Meadow-v0
        - wayfox/Gates-v0
        - wayfox/Reef-v0
        - wayfox/Currents-v0
        - wayfox/ProcgenLeaper-v0
        - examples.freeway:Freeway-v0
      play.pictures_only: true
    - env.id: MinAtar/Asterix-v1
      data: &asterix {val_levels: 1, test_levels: 32}
      play.steps: 20000
  hard:
    env: &hard {id: wayfox/ProcgenLeaper-v0, kwargs: {difficulty: hard}}
    play.steps: 30000
  # These two start from the run of that series which has the same game and seed.
  greedy step:
    - {init: nap_play, env.id: *games, play: &greedy {steps: 0, greedy: true, pictures_only: true}}
    - {init: nap_play, env.id: MinAtar/Asterix-v1, data: *asterix, play: *greedy}
  greedy step on hard: {init: hard, env: *hard, play: *greedy}
  nothing moves:
    env.id: &two [wayfox/Traffic-v0, wayfox/ProcgenLeaper-v0]
    network.kwargs.still: true
    play.pictures_only: true
  position given:
    env.id: wayfox/Traffic-v0
  ppo:
    experiment: ppo
    env.id: *two
    network.kwargs: {convolutions: [[[8, 8, 8], [16, 3, 1]]], picture_features: 128}
    data.test_levels: 200
    ppo: {entropy: 0.03, gae_lambda: 0.9, standardise: false}
    optimizer.lr: 0.002
    trainer.max_steps: [5, 489] # rollouts of 2,048 steps
  # This comes last, since importing ale_py replaces the example's id, Freeway-v0, with its own.
  atari:
    env.id: benchmarks.play:NoopFreeway-v0
    data: {val_levels: 1, test_levels: 8}
    play.steps: 10000 # of 16 frames each. DIAMOND has 400,000 frames.
