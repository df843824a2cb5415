description: Codebook size, τ, λ and the learning rate of Johnny ACT3
solver: johnny-act3

space:
  model.codebook_size: {choices: [64, 128, 256, 512]}
  # τ. The paper's 0.01 flattens the scores that ℓ0 reads, at least in small models.
  model.temperature: {low: 0.01, high: 10, log: true}
  # λ
  model.codebook_weight: {low: 0.02, high: 2, log: true}
  train.lr: {low: 5e-4, high: 5e-3, log: true}

profiles:
  laptop:
    space:
      model.codebook_size: {choices: [16, 32, 64]}
      train.lr: {low: 4e-3, high: 1e-2, log: true}
    search: {trials: 8, random_trials: 4, first_rung: 0.2, min_survivors: 0.35}
    confirm: {candidates: 1, seeds: 4}  # on two cores, a fourth seed takes no longer than three
  long:
    space:
      model.codebook_size: {choices: [32, 64, 128]}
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
