description: One run of SCL on PGM-style problems of the neutral regime, beside a model that sees only the options
# Run it with --profile long.

ablate: {seeds: 1}
data: {layouts: neutral, count: 200000, max_held_out: 2000, size: 32}
arms:
  SCL: {solver: scl, train: {steps: 8500, lr: 0.018}}
  Options only: {solver: options-only, train: {steps: 1500}}
