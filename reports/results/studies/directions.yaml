description: A small Johnny with and without columns, on PGM-style problems without distraction
solver: johnny-act1
# Run it with --profile long.

ablate: {seeds: 1}
data: {layouts: neutral, distraction: 0, count: 200000, max_held_out: 2000, size: 32}
model: {patch: 32, width: 32, levels: 3, window: 8}
train: {steps: 4000, lr: 0.01}
arms:
  Rows only: {model.columns: false}
  Rows and columns: {model.columns: true}
