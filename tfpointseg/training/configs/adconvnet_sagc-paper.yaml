# ADConvnet-SAGC as in section 4.1 of its paper: plain Adam, 10% slower after each epoch.
model: adconvnet_sagc
preset: paper
options:
  hidden_offset_levels: 4  # As in the paper, which learns better than the preset's quicker form.
recipe:
  optimizer: adamw
  learning_rate: 0.01
  batch_size: 24
  schedule: exponential
  decay: 0.9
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
