"""The TFRecord schema, the manifest and the tf.data input pipeline."""
