description: Johnny ACT4 by the depth of its encoder. At depth 1 it has no Spin layer, and is ACT1
solver: johnny-act4

ablate: {seeds: 3, margin: 1}
factors:
  model.encoder_depth: [1, 2, 3, 4]
