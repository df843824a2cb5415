description: Location and representation sizes, and the learning rate, of Johnny with AggExc
solver: johnny-aggexc
model: {stem: patches}  # the pyramid would tell each token its place

space:
  # At 0 the encoder cannot tell where a patch lies; at 1 there are only two locations.
  model.location_dim: {choices: [0, 1, 2, 4, 8, 16]}
  model.representation_dim: {choices: [32, 64, 128, 256]}
  train.lr: {low: 5e-4, high: 5e-3, log: true}

profiles:
  laptop:
    space:
      model.location_dim: {choices: [0, 2, 4, 8]}
      model.representation_dim: {choices: [16, 32, 64]}
      train.lr: {low: 4e-3, high: 1e-2, log: true}
    search: {trials: 8, random_trials: 4, first_rung: 0.2, min_survivors: 0.35}
    confirm: {candidates: 1, seeds: 3}
  long:
    space:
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
