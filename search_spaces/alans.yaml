description: How sharply ALANS weighs operators and values, its rule loss, and the learning rate
solver: alans

space:
  # Exponents: an operator or a value is weighed by its error to the minus this power.
  model.operator_sharpness: {low: 1, high: 4, log: true}
  model.decoding_sharpness: {low: 1, high: 4, log: true}
  model.rule_weight: {low: 0.3, high: 3, log: true}
  train.lr: {low: 1e-3, high: 6e-3, log: true}

profiles:
  laptop:
    # Type is the last attribute to be learned, and trials look alike until it is.
    search: {trials: 8, random_trials: 4, first_rung: 0.5, min_survivors: 0.35}
    confirm: {candidates: 1, seeds: 3}
  gpu:
    search: {trials: 40}
    confirm: {candidates: 3, seeds: 5}
  paper:
    # The factors of the errors, which are 1e4 and 1e3 in the authors' code.
    space:
      model.operator_sharpness: {low: 10, high: 1e4, log: true}
      model.decoding_sharpness: {low: 10, high: 1e3, log: true}
      train.lr: {low: 5e-5, high: 1e-3, log: true}
    search: {trials: 20}
    confirm: {candidates: 2, seeds: 5}
