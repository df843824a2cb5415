description: ACT3 against ACT2 when training sees 1, 3 or 7 wrong options, and test all 7

# The paper argues that sub-enumeration helps because wrong options are few. Here they are fewer.
datasets:
  1 wrong option: {train.wrong_options: 1}
  3 wrong options: {train.wrong_options: 3}
  7 wrong options: {train.wrong_options: 7}
arms:
  ACT2: {solver: johnny-act2}
  ACT3: {solver: johnny-act3}
