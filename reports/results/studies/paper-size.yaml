description: >-
  One run each of Johnny's variants at the paper's size, on all seven layouts. They train on generated
  problems, and are also scored on 3,600 from I-RAVEN's own generator
# Run it with --profile gpu, from a folder that holds I-RAVEN.

ablate: {seeds: 1}
data: {layouts: all, count: 100000, max_held_out: 2000}
train: {steps: 20000, validations: 4}
datasets:
  Generated: {}
  I-RAVEN: {test: {folder: I-RAVEN, split: all, max_held_out: 5000}}
arms:
  Johnny ACT1: {solver: johnny-act1}
  Johnny ACT2: {solver: johnny-act2}
  Johnny ACT3: {solver: johnny-act3}
  Johnny ACT4: {solver: johnny-act4}
