description: Johnny with and without columns, on PGM-style problems
# The report's `directions` table splits each score by the direction in which the rules run.

ablate: {reference: Rows only}
datasets:
  Neutral: {layouts: neutral}
arms:
  Rows only: {solver: johnny-act1, model.columns: false}
  Rows and columns: {solver: johnny-act1, model.columns: true}
  Options only: {solver: options-only}
