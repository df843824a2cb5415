description: >-
  One long run each of an enlarged Johnny and SCL, with settings guided by johnny-search and scl-search.
  Both train on generated Center problems, and are also scored on 600 from I-RAVEN's own generator
# Run it from a folder that holds I-RAVEN.

ablate: {seeds: 1}
data: {size: 32, count: 1e5, max_held_out: 2000}
train: {jitter: 0}
datasets:
  Generated: {}
  I-RAVEN: {test: {folder: I-RAVEN}}
arms:
  Johnny ACT1:
    solver: johnny-act1
    model: {patch: 16, width: 48, encoder_depth: 2}
    train: {steps: 8000, lr: 0.009}
  SCL:
    solver: scl
    train: {steps: 9000, lr: 0.0136, weight_decay: 0.127}
