description: Johnny's Table IV, on the generalisation regimes
# On generated PGM-style problems, unless given PGM as --data DIR.
# --layout chooses among the regimes.

ablate: {table: johnny-4, reference: Johnny ACT1}
model: {columns: true}  # PGM's rules run along rows or columns
datasets:
  Interpolation: {layouts: interpolation}
  Extrapolation: {layouts: extrapolation}
  Held-out shape-colour: {layouts: attrs.shape.color}
  Held-out line-type: {layouts: attrs.line.type}
  Held-out triples: {layouts: attr.rels}
  Held-out triple pairs: {layouts: attr.rel.pairs}
  Held-out attribute pairs: {layouts: attrs.pairs}
arms:
  MRNet: {solver: mrnet}
  RS-Tran: {solver: rs-tran}
  Triple-CFN stand-in: {solver: triple-cfn-like}
  Johnny ACT1: {solver: johnny-act1}
  Johnny ACT2: {solver: johnny-act2}
  Johnny ACT3: {solver: johnny-act3}
  Johnny ACT4: {solver: johnny-act4}
  Johnny ACT4-: {solver: johnny-act4-straw}
