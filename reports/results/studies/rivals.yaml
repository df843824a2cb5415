description: One run each of SCL and the Triple-CFN stand-in, on all seven layouts
# Run it with --profile long, from a folder that holds I-RAVEN.

ablate: {seeds: 1}
data: {layouts: all}
datasets:
  Generated: {}
  I-RAVEN: {test: {folder: I-RAVEN, split: all}}
arms:
  SCL: {solver: scl}
  Triple-CFN stand-in: {solver: triple-cfn-like}
