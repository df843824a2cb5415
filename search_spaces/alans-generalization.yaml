description: The ALANS poster's systematicity, productivity and localism, on our reconstruction

ablate: {table: alans-generalization, reference: ALANS}
profiles: {laptop: {data.count: 5000}}  # as in ALANS's own preset
datasets:
  RAVEN systematicity: {style: RAVEN, generalization: systematicity}
  RAVEN productivity: {style: RAVEN, generalization: productivity}
  RAVEN localism: {style: RAVEN, generalization: localism}
  I-RAVEN systematicity: {style: I-RAVEN, generalization: systematicity}
  I-RAVEN productivity: {style: I-RAVEN, generalization: productivity}
  I-RAVEN localism: {style: I-RAVEN, generalization: localism}
arms:
  MXGNet: {solver: mxgnet}
  ResNet+DRT: {solver: resnet-drt}
  ResNet: {solver: resnet}
  HriNet: {solver: sran}
  LEN: {solver: len}
  WReN: {solver: wren}
  SCL: {solver: scl}
  CoPINet: {solver: copinet}
  ALANS: {solver: alans}
  ALANS-Ind: {solver: alans-ind}
  ALANS-V: {solver: alans-v}
