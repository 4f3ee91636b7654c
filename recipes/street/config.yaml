recipe:
  batch_size: 6
  weight_decay: 0.03
  frozen_norms: 0.3
  label_smoothing: 0.01
  class_weight_power: 0.25
  augmentation:
    steepest: 0.3
    strays: 0.15
    most_strays: 0.02
    jitter: 0.2
    least_kept: 0.15
