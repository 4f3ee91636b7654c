# The scans that `scans.py` writes. There is no val split, so no scored site even chooses an epoch.
name: airborne
splits:
  train: "*.las"
scenes: separate
features: [intensity, return_number, number_of_returns]
classes:
  other: [1]
  ground: [2]
  low vegetation: [3]
  medium vegetation: [4]
  high vegetation: [5]
  building: [6]
  low noise: [7]
  water: [9]
  wire: [14]
  pylon: [15]
  bridge: [17]
  high noise: [18]
# What real tiles leave open. `surveys.py` gives out these codes.
any_of:
  100: [ground, low vegetation, other]
  101: [low vegetation, medium vegetation, high vegetation]
  102: [other, low vegetation, wire, pylon]
  103: [other, low vegetation, medium vegetation, high vegetation, wire, pylon]
  104: [other, low vegetation, medium vegetation, high vegetation, wire, pylon, building, bridge]
ignore: [0]
voxel_size: 0.5
