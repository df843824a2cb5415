description: ACT3 against ACT2 when training sees 1, 3 or 7 wrong options

# The paper's central claim is that sub-enumeration makes up for having few wrong options.
# Validation and test keep all eight.
datasets:
  1 wrong option: {train.wrong_options: 1}
  3 wrong options: {train.wrong_options: 3}
  7 wrong options: {train.wrong_options: 7}
arms:
  ACT2: {solver: johnny-act2}
  ACT3: {solver: johnny-act3}
