description: Sub-enumeration and synthetic wrong options against ACT2, on one first stage
# Run it with --profile long. It shares the runs of `variants`.

ablate: {seeds: 3, margin: 1}
data: {layouts: all}
train: {batch_size: 256, precision: tf32, compile: true}
arms:
  ACT2: {solver: johnny-act2}
  ACT3: {solver: johnny-act3}
  Synthetic options: {solver: johnny-act2, model.synthetic_options: 16}
