description: A one-token Johnny with and without columns, on PGM-style problems of the neutral regime
solver: johnny-act1
# Run it with --profile long.

ablate: {seeds: 1}
data: {layouts: neutral, count: 200000, max_held_out: 2000, size: 32}
model: {patch: 32, width: 64, levels: 3, window: 8}
train: {steps: 4000, lr: 0.007}
arms:
  Rows and columns: {model.columns: true}
  Rows only: {model.columns: false}
