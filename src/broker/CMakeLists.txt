oncelog_sources(sources .)
add_library(oncelog_broker ${sources})
add_library(oncelog::broker ALIAS oncelog_broker)
oncelog_configure(oncelog_broker)
target_include_directories(oncelog_broker PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(oncelog_broker
  PUBLIC oncelog::harness PRIVATE absl::cleanup absl::str_format absl::strings)
oncelog_link_codecs(oncelog_broker LZ4 ZSTD ZLIB SNAPPY)
