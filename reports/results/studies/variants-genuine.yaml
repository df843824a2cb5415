description: The runs of `variants`, scored on 3,600 problems from I-RAVEN's own generator
# Run it with --profile long, from a folder that holds I-RAVEN.

ablate: {seeds: 3}
data: {layouts: all}
train: {batch_size: 256, precision: tf32, compile: true}
datasets:
  I-RAVEN: {test: {folder: I-RAVEN, split: all}}
arms:
  Johnny ACT1: {solver: johnny-act1}
  Johnny ACT2: {solver: johnny-act2}
  Johnny ACT3: {solver: johnny-act3}
  Johnny ACT2 + synthetic: {solver: johnny-act2, model.synthetic_options: 16}
  Johnny ACT1 at depth 2: {solver: johnny-act1, model.encoder_depth: 2}
  Johnny ACT4: {solver: johnny-act4}
  Johnny ACT4-: {solver: johnny-act4-straw}
