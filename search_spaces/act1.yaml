description: Width, learning rate and weight decay of Johnny ACT1
solver: johnny-act1

space:
  model.width: {choices: [64, 128, 256]}
  train.lr: {low: 5e-4, high: 5e-3, log: true}
  train.weight_decay: {low: 0.005, high: 0.5, log: true}

profiles:
  laptop:
    space:
      model.width: {choices: [24, 32, 48]}
      train.lr: {low: 4e-3, high: 1e-2, log: true}
    search: {trials: 8, random_trials: 4, first_rung: 0.2, min_survivors: 0.35}
    confirm: {candidates: 1, seeds: 3}
  long:
    space:
      model.width: {choices: [32, 48, 64]}
      train.lr: {low: 3e-3, high: 8e-3, log: true}
    search: {trials: 8, random_trials: 4, first_rung: 0.4, min_survivors: 0.35}
    confirm: {candidates: 1, seeds: 3}
  gpu:
    search: {trials: 40}
    confirm: {candidates: 3, seeds: 5}
  paper:
    # The paper's size, and no weight decay.
    model: {width: 128}
    train: {weight_decay: 0}
    space:
      train.lr: {low: 2e-4, high: 2e-3, log: true}
    search: {trials: 20}
    confirm: {candidates: 2, seeds: 5}
