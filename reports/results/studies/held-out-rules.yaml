description: Three of A-I-RAVEN's regimes, generated in the layout Center

ablate: {seeds: 1}
datasets:
  Color: {generalization: color}
  Size: {generalization: size}
  Color-Progression: {generalization: color-progression}
arms:
  Johnny ACT1: {solver: johnny-act1}
  SCL: {solver: scl}
  Options only: {solver: options-only}
