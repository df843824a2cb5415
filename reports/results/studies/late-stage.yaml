description: Sub-enumeration at four values of τ, and synthetic wrong options, against ACT2
# Run it with --profile long. It continues the first stages of `variants`.
solver: johnny-act3

ablate: {seeds: 4, margin: 1}
data: {layouts: all}
train: {batch_size: 256, precision: tf32, compile: true}
arms:
  ACT2: {solver: johnny-act2}
  Synthetic options: {solver: johnny-act2, model.synthetic_options: 16}
factors:
  model.temperature: [0.01, 0.1, 1, 10]
