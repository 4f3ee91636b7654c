# IGN LiDAR HD tiles with IGN's classification (Etalab 2.0). docs/airborne.md lists their sources.
name: airborne
splits:
  # No val split: the tiles on which the model is scored do not even choose its epoch.
  train:
    - "**/test_data_7705*.laz"
    - "**/test_data_77060_627760_*.laz"
    - "**/crop_*.laz"
    - "**/pont.laz"
    - "**/test_semis_*.laz"
    - "**/las_with_several_extra_byte_bloc.laz"
features: [intensity, return_number, number_of_returns]
classes:
  other: [1]
  ground: [2]
  low vegetation: [3]
  medium vegetation: [4]
  high vegetation: [5]
  building: [6]
ignore_others: true
voxel_size: 0.35
