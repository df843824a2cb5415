description: Johnny's Table I, by layout on RAVEN and I-RAVEN
# Generated, unless given --data RAVEN=DIR --data I-RAVEN=DIR.

ablate: {table: johnny-1, reference: Johnny ACT1}
datasets:
  RAVEN: {style: RAVEN, layouts: all}
  I-RAVEN: {style: I-RAVEN, layouts: all}
arms:
  Options only: {solver: options-only}
  SAViR-T: {solver: savir-t}
  SCL: {solver: scl}
  MRNet: {solver: mrnet}
  RS-Tran: {solver: rs-tran}
  Triple-CFN stand-in: {solver: triple-cfn-like}
  Johnny ACT1: {solver: johnny-act1}
  Johnny ACT2: {solver: johnny-act2}
  Johnny ACT3: {solver: johnny-act3}
  Johnny ACT4: {solver: johnny-act4}
  Johnny ACT4-: {solver: johnny-act4-straw}
