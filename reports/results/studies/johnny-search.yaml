description: A Johnny worth training for long, on 60,000 generated Center problems
solver: johnny-act1

data: {size: 32, count: 1e5, max_held_out: 2000}
train: {steps: 1500, validations: 6}
space:
  model.patch: {choices: [16, 32]}
  model.width: {choices: [48, 64]}
  model.encoder_depth: {choices: [1, 2, 3]}
  train.lr: {low: 4e-3, high: 1.5e-2, log: true}
  train.jitter: {choices: [0, 0.1]}
search: {trials: 10, random_trials: 5, first_rung: 0.33, min_survivors: 0.3}
confirm: {candidates: 1, seeds: 1}
