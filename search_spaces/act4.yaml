description: Spin or Straw Spin, the layer count and the learning rate of Johnny ACT4
solver: johnny-act4

space:
  model.mixer: {choices: [spin, straw]}
  # Depth L is L - 1 Spin layers and an ordinary one, so 1 would be ACT1.
  model.encoder_depth: {choices: [2, 3, 4, 6]}
  train.lr: {low: 5e-4, high: 5e-3, log: true}

profiles:
  laptop:
    space:
      model.encoder_depth: {choices: [2, 3]}
      train.lr: {low: 4e-3, high: 1e-2, log: true}
    search: {trials: 8, random_trials: 4, first_rung: 0.2, min_survivors: 0.35}
    confirm: {candidates: 1, seeds: 3}
  long:
    space:
      model.encoder_depth: {choices: [2, 3]}
      train.lr: {low: 3e-3, high: 8e-3, log: true}
    search: {trials: 8, random_trials: 4, first_rung: 0.4, min_survivors: 0.35}
    confirm: {candidates: 1, seeds: 3}
  gpu:
    search: {trials: 40}
    confirm: {candidates: 3, seeds: 5}
  paper:
    space:
      train.lr: {low: 2e-4, high: 2e-3, log: true}
    search: {trials: 20}
    confirm: {candidates: 2, seeds: 5}
