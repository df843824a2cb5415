description: Johnny's Table V, ACT1 with rule labels on the generalisation regimes
# On generated PGM-style problems, unless given PGM as --data DIR.
# --layout chooses among the regimes. The paper has no control; ours is ACT1, as in table4.

ablate: {table: johnny-5}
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
  Johnny ACT1: {solver: johnny-act1}
  Johnny ACT1+metadata: {solver: johnny-act1-rules, model.rule_labels: pgm}
