description: The encoder, the rule loss and the rate of the example's model
solver: feature_net.py

space:
  model.channels: {choices: [[8, 16], [16, 32], [8, 16, 32]]}
  model.rule_weight: {low: 0.3, high: 10, log: true}
  train.lr: {low: 3e-3, high: 2e-2, log: true}
search: {trials: 6}
confirm: {candidates: 1, seeds: 3}

report:
  names: {feature_net.py: FeatureNet, model.rule_weight: rule weight, train.lr: learning rate}
