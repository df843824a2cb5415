description: The example's model, with and without its rule loss, against Johnny ACT3

ablate: {reference: Johnny ACT3, seeds: 3}
arms:
  Johnny ACT3: {solver: johnny-act3}
  FeatureNet: {solver: feature_net.py}
  FeatureNet without rules: {solver: feature_net.py, model.rule_weight: 0}

report:
  names: {FeatureNet: FeatureNet (ours), FeatureNet without rules: No rule loss}
  order: [FeatureNet, FeatureNet without rules]
  headings: {Arm: Method}
  captions:
    ablation: FeatureNet with and without its rule loss. Test accuracy (%) {data}, over {seeds} seeds.
  columns:
    ablation: [Accuracy, difference, interval, parameters]
  quoted:
    - name: SCL
      layouts: {Center: 99.0}
      source: Table I of Song and Yuan, on I-RAVEN itself and at full size
