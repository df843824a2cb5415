description: Johnny's Table I at laptop size, trained on generated problems and scored on genuine ones too
# Run it from a folder that holds the datasets under these names.

ablate: {table: johnny-1, reference: Johnny ACT1, seeds: 5}
data: {layouts: all, count: 5000}
train: {validations: 3}
datasets:
  Generated: {}
  I-RAVEN: {test: {folder: I-RAVEN, split: all}}
  RAVEN: {test: {folder: RAVEN, split: all}}
  RAVEN-FAIR: {test: {folder: RAVEN-FAIR, split: all}}
arms:
  Johnny ACT1: &johnny  # the sizes that johnny-search found
    solver: johnny-act1
    data: {size: 32}
    model: {patch: 16, width: 48, encoder_depth: 2}
    train: {steps: 2400, jitter: 0}
  Johnny ACT3: {<<: *johnny, solver: johnny-act3}
  SCL: {solver: scl, train.jitter: 0}
  ALANS-V: {solver: alans-v}
