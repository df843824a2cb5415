description: A-I-RAVEN's ten regimes, each of which tests on rules that training never sees
# Generated, unless given folders as in --data Color=DIR. --layout chooses among the layouts.

ablate: {table: a-i-raven, reference: Johnny ACT1}
datasets:
  Color: {generalization: color, layouts: all}
  Position: {generalization: position, layouts: all}
  Size: {generalization: size, layouts: all}
  Type: {generalization: type, layouts: all}
  ColorSize: {generalization: color-size, layouts: all}
  ColorType: {generalization: color-type, layouts: all}
  SizeType: {generalization: size-type, layouts: all}
  Color-Progression: {generalization: color-progression, layouts: all}
  Color-Arithmetic: {generalization: color-arithmetic, layouts: all}
  Color-DistributeThree: {generalization: color-distribute-three, layouts: all}
arms:
  Options only: {solver: options-only}
  SCL: {solver: scl}
  PredRNet: {solver: predrnet}
  RS-Tran: {solver: rs-tran}
  Johnny ACT1: {solver: johnny-act1}
