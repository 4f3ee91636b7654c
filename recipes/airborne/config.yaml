# The default model, with more of the variety that other countries' scanners bring.
recipe:
  augmentation:
    feature_dropout: 0.3
    thinning: 0.45
    least_kept: 0.04
