description: Johnny ACT3 with smaller and larger codebooks than its preset's
solver: johnny-act3

ablate: {seeds: 3, margin: 1, reference: K=32}
factors:
  model.codebook_size: [8, 32, 128]
