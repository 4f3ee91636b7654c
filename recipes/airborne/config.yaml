options:
  window: {extent: 384, margin: 16, points: 12000, reach: 384}
  context_width: 32
  surfaces: [8, 2]
recipe:
  batch_size: 4
  learning_rate: 0.003
  weight_decay: 0.03
  warmup: 0.02
  frozen_norms: 0.6
  label_smoothing: 0.005
  class_weight_power: 0
  crop_balance: 0.3
  augmentation:
    # The simulator has hills, cliffs and noise, and there water stays level and noise has a label.
    hills: 0
    stretch: 0
    cliffs: 0
    strays: 0
    roofs: 0
    jitter: 0.1
    feature_dropout: 0.25
    thinning: 0.2
    least_kept: 0.1
