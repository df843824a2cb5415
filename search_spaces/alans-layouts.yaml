description: The ALANS poster's table by layout, on RAVEN and I-RAVEN
# Generated, unless given --data RAVEN=DIR --data I-RAVEN=DIR.

ablate: {table: alans-layouts, reference: ALANS}
profiles: {laptop: {data.count: 5000}}  # as in ALANS's own preset
datasets:
  RAVEN: {style: RAVEN, layouts: all}
  I-RAVEN: {style: I-RAVEN, layouts: all}
arms:
  WReN: {solver: wren}
  ResNet: {solver: resnet}
  ResNet+DRT: {solver: resnet-drt}
  LEN: {solver: len}
  HriNet: {solver: sran}
  MXGNet: {solver: mxgnet}
  CoPINet: {solver: copinet}
  SCL: {solver: scl}
  ALANS: {solver: alans}
  ALANS-V: {solver: alans-v}
