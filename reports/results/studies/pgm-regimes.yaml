description: SCL on two regimes of PGM-style problems
# Run it with --profile long.

ablate: {seeds: 1}
data: {count: 200000, max_held_out: 2000, size: 32}
datasets:
  Neutral: {layouts: neutral}
  Interpolation: {layouts: interpolation}
arms:
  SCL: {solver: scl, train.steps: 10000, train.lr: 0.011}
  Options only: {solver: options-only, train.steps: 2500, train.validations: 2}
