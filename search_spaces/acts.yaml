description: Johnny's variants at equal steps, against ACT1

arms:
  ACT1: {solver: johnny-act1}
  ACT2: {solver: johnny-act2}
  ACT3: {solver: johnny-act3}
  # Only `laptop` and `long` give ACT4 more layers than ACT1. Elsewhere this is ACT1, and is left out.
  ACT1 at ACT4's depth:
    solver: johnny-act1
    profiles: {laptop: {model.encoder_depth: 3}, long: {model.encoder_depth: 2}}
  ACT4: {solver: johnny-act4}
  ACT4 Straw: {solver: johnny-act4-straw}
  AggExc: {solver: johnny-aggexc}
