description: Johnny with and without columns in three PGM-style regimes, with one run of each
# Run it with --profile long.

ablate: {seeds: 1}
data: {count: 250000}
train: {steps: 4000, batch_size: 256, precision: tf32, compile: true}
datasets:
  Neutral: {layouts: neutral}
  Interpolation: {layouts: interpolation}
  Extrapolation: {layouts: extrapolation}
arms:
  Rows only: {solver: johnny-act1, model.columns: false}
  Rows and columns: {solver: johnny-act1, model.columns: true}
