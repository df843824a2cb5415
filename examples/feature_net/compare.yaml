description: The example's model, with and without its rule loss, against Johnny ACT3

ablate: {reference: Johnny ACT3, seeds: 3}
arms:
  Johnny ACT3: {solver: johnny-act3}
  FeatureNet: {solver: feature_net.py}
  FeatureNet without rules: {solver: feature_net.py, model.rule_weight: 0}
