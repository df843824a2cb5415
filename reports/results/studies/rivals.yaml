description: One run each of Johnny ACT1, SCL and the Triple-CFN stand-in, on all seven layouts
# Run it with --profile long, from a folder that holds I-RAVEN.

ablate: {seeds: 1}
data: {layouts: all}
train: {batch_size: 256, precision: tf32, compile: true}
datasets:
  Generated: {}
  I-RAVEN: {test: {folder: I-RAVEN, split: all}}
arms:
  Johnny ACT1: {solver: johnny-act1}
  SCL: {solver: scl}
  Triple-CFN stand-in: {solver: triple-cfn-like}
