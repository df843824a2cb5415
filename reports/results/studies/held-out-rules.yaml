description: Three of A-I-RAVEN's regimes, generated, with one run of each solver
# Run it with --profile long.

ablate: {seeds: 1}
data: {layouts: all, count: 50000, max_held_out: 1000}
train: {steps: 4000, batch_size: 256, precision: tf32, compile: true}
datasets:
  Color: {generalization: color}
  Size: {generalization: size}
  Color-Progression: {generalization: color-progression}
arms:
  Johnny ACT1: {solver: johnny-act1}
  SCL: {solver: scl}
