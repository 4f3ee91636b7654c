options:
  window: {extent: 384, margin: 16, points: 20000, reach: 384}
  depths: [2, 2, 2, 4]
  context_width: 64
recipe:
  batch_size: 24
  learning_rate: 0.006
  weight_decay: 0.05
  warmup: 0.02
  frozen_norms: 0.1
  label_smoothing: 0.005
  class_weight_power: 0
  crop_weight_power: 0.1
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
