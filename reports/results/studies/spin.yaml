description: Spin and Straw Spin against ordinary layers at equal depth, which is the paper's comparison
# Run it with --profile long. It shares the runs of `variants`.

ablate: {seeds: 3, margin: 1}
data: {layouts: all}
train: {batch_size: 256, precision: tf32, compile: true}
arms:
  Johnny ACT1 at depth 2: {solver: johnny-act1, model.encoder_depth: 2}
  Johnny ACT4: {solver: johnny-act4}
  Johnny ACT4-: {solver: johnny-act4-straw}
