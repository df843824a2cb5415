description: Johnny ACT3 at a tenth and at ten times its preset's λ
solver: johnny-act3

ablate: {seeds: 3, margin: 1, reference: λ=0.25}
factors:
  model.codebook_weight: [0.025, 0.25, 2.5]
