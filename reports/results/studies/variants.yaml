description: >-
  Johnny's variants against ACT1, on all seven layouts. The margin is 1 point, and the published gaps
  are 0.2 to 0.6
# Run it with --profile long.

ablate: {seeds: auto, margin: 1, max_seeds: 3}
data: {layouts: all}
train: {batch_size: 256, precision: tf32, compile: true}
arms:
  Johnny ACT1: {solver: johnny-act1}
  Johnny ACT2: {solver: johnny-act2}
  Johnny ACT3: {solver: johnny-act3}
  Johnny ACT2 + synthetic: {solver: johnny-act2, model.synthetic_options: 16}
  Johnny ACT1 at depth 2: {solver: johnny-act1, model.encoder_depth: 2}
  Johnny ACT4: {solver: johnny-act4}
  Johnny ACT4-: {solver: johnny-act4-straw}
