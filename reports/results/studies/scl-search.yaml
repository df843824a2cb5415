description: An SCL worth training for long, on 60,000 generated Center problems
solver: scl

data: {size: 32, count: 1e5, max_held_out: 2000}
train: {steps: 1200, validations: 6}
space:
  model.convolutions: {choices: [2, 3]}
  model.features: {choices: [24, 48]}
  train.lr: {low: 8e-3, high: 3e-2, log: true}
  train.weight_decay: {low: 0.03, high: 0.3, log: true}
  train.jitter: {choices: [0, 0.1]}
search: {trials: 10, random_trials: 5, first_rung: 0.33, min_survivors: 0.3}
confirm: {candidates: 1, seeds: 1}
