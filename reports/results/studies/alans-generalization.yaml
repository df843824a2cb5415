description: The ALANS poster's systematicity, productivity and localism, on our reconstruction
# The bundled study on one seed, and without ALANS-Ind.

ablate: {table: alans-generalization, reference: ALANS, seeds: 1}
profiles: {laptop: {data.count: 5000}}  # ALANS reads 80 px, which is half a gigabyte a layout
datasets:
  RAVEN systematicity: {style: RAVEN, generalization: systematicity}
  RAVEN productivity: {style: RAVEN, generalization: productivity}
  RAVEN localism: {style: RAVEN, generalization: localism}
  I-RAVEN systematicity: {style: I-RAVEN, generalization: systematicity}
  I-RAVEN productivity: {style: I-RAVEN, generalization: productivity}
  I-RAVEN localism: {style: I-RAVEN, generalization: localism}
arms:
  WReN: {solver: wren}
  SCL: {solver: scl}
  CoPINet: {solver: copinet}
  ALANS: {solver: alans}
  ALANS-V: {solver: alans-v}
