channels:
  - conda-forge
  - nodefaults
dependencies:
  - onnxruntime-cpp >=1.22 *_cpu
  - libvips >=8.17
  - pkg-config
  # libvips's pkg-config file names these, whose own files come only with the full packages.
  - expat
  - glib
  - zlib
