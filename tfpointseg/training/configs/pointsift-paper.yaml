# PointSIFT at the paper's size: plain Adam at a constant rate, and plain cross-entropy.
model: pointsift
preset: paper
recipe:
  optimizer: adamw
  learning_rate: 0.001
  batch_size: 32
  schedule: exponential
  decay: 1
  weight_decay: 0
  warmup: 0
  label_smoothing: 0
  class_weight_power: 0
  crop_balance: 0
  augmentation:
    rotate: true
    hills: 0
    strays: 0
    roofs: 0
    cliffs: 0
    scale: 0
    stretch: 0
    jitter: 0
    colour_shift: 0
    feature_noise: 0
    feature_dropout: 0
    thinning: 0
