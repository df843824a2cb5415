description: Johnny with AggExc, by the length of its locations
solver: johnny-aggexc
model: {stem: patches}  # the pyramid would tell each token its place

ablate: {seeds: 3, margin: 1}
factors:
  model.location_dim: [0, 1, 4, 16]
