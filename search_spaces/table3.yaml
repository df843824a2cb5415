description: Johnny's Table III, on the neutral regime
# On generated PGM-style problems, unless given PGM as --data DIR.

ablate: {table: johnny-3, reference: Johnny ACT1}
model: {columns: true}  # PGM's rules run along rows or columns
datasets:
  Neutral: {layouts: neutral}
arms:
  CoPINet: {solver: copinet}
  SAViR-T: {solver: savir-t}
  SCL: {solver: scl}
  MRNet: {solver: mrnet}
  RS-CNN: {solver: rs-cnn}
  RS-Tran: {solver: rs-tran}
  Triple-CFN stand-in: {solver: triple-cfn-like}
  RS-Tran+ACT4-: {solver: rs-tran, model.mixer: straw, model.encoder_depth: 2}
  Johnny ACT1: {solver: johnny-act1}
  Johnny ACT2: {solver: johnny-act2}
  Johnny ACT3: {solver: johnny-act3}
  Johnny ACT4: {solver: johnny-act4}
  Johnny ACT4-: {solver: johnny-act4-straw}
  Triple-CFN stand-in+ACT4: {solver: triple-cfn-like, model.mixer: spin, model.encoder_depth: 2}
  Triple-CFN stand-in+ACT4-: {solver: triple-cfn-like, model.mixer: straw, model.encoder_depth: 2}
