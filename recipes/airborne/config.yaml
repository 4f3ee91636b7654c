# With more of the variety that other countries' scanners bring.
model: gridnet
recipe:
  learning_rate: 0.008
  augmentation:
    hills: 0
    strays: 0
    roofs: 0
    cliffs: 0
    feature_dropout: 0.3
    thinning: 0.45
    least_kept: 0.04
