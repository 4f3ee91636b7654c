# The scans that `scans.py` writes, in the classes and codes of NPM3D.
name: street
splits:
  train: "*.las"
scenes: separate
# Simulated brightness would teach nothing about a real scanner's.
features: []
classes:
  ground: [1]
  building: [2]
  pole: [3]
  bollard: [4]
  trash can: [5]
  barrier: [6]
  pedestrian: [7]
  car: [8]
  natural: [9]
ignore: [0]
voxel_size: 0.15
