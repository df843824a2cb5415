description: Johnny's Table II, Spin and Straw Spin in RS-Tran
# Generated, unless given --data RAVEN=DIR --data I-RAVEN=DIR.
solver: rs-tran

ablate: {table: johnny-2}
datasets:
  RAVEN: {style: RAVEN, layouts: all}
  I-RAVEN: {style: I-RAVEN, layouts: all}
arms:
  # The paper halves the depth of 3. In `laptop` and `long`, depth 1 would leave no Spin layer.
  RS-Tran: {profiles: {laptop: {model.encoder_depth: 3}, long: {model.encoder_depth: 3}}}
  RS-Tran+ACT4: {model.mixer: spin, model.encoder_depth: 2}
  RS-Tran+ACT4-: {model.mixer: straw, model.encoder_depth: 2}
