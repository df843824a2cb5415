description: ACT3 at four values of τ against ACT2, all on one first stage
solver: johnny-act3

arms:
  ACT2: {solver: johnny-act2}
factors:
  model.temperature: [0.01, 0.1, 1, 10]
