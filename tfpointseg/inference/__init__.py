"""From files or arrays to labels, in steps that every interface shares.

`input_checks` checks scans, `scene` groups them, `outputs` plans their copies, and `labelling` labels them.
`prediction`, `evaluation`, `submission` and `arrays` call those steps. Only the last needs TensorFlow.
"""
