oncelog_add_test(broker oncelog::broker oncelog_deps::lz4 oncelog_deps::zstd)
