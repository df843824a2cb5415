description: Sampled against exact sub-enumeration at K = 256, at equal training time
# For the laptop profile. The steps follow from each arm's pace on a Xeon; check the cost table.
solver: johnny-act3
model: {codebook_size: 256}

ablate: {seeds: 3}
arms:
  exact: {model.enumeration_share: 1, train.steps: 500}
  sampled: {}
