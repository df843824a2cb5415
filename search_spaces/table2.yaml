description: Johnny's Table II, Spin and Straw Spin in RS-Tran and in our stand-in for Triple-CFN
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
  Triple-CFN stand-in:
    solver: triple-cfn-like
    profiles: {laptop: {model.encoder_depth: 3}, long: {model.encoder_depth: 3}}
  Triple-CFN stand-in+ACT4: {solver: triple-cfn-like, model.mixer: spin, model.encoder_depth: 2}
  Triple-CFN stand-in+ACT4-: {solver: triple-cfn-like, model.mixer: straw, model.encoder_depth: 2}
