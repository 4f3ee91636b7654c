options:
  widths: [48, 80, 128, 160]
  context_width: 32
recipe:
  batch_size: 6
  frozen_norms: 0.3
  label_smoothing: 0.005
  class_weight_power: 0
  crop_balance: 0.4
  augmentation:
    # The simulator has hills, cliffs and noise, and there water stays level and noise has a label.
    hills: 0
    stretch: 0
    cliffs: 0
    strays: 0
    roofs: 0
    jitter: 0.06
    feature_dropout: 0.25
    thinning: 0.2
    least_kept: 0.1
