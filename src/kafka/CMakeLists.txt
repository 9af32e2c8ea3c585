oncelog_sources(sources .)
add_library(oncelog_kafka ${sources})
add_library(oncelog::kafka ALIAS oncelog_kafka)
oncelog_configure(oncelog_kafka)
target_include_directories(oncelog_kafka PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(oncelog_kafka
  PUBLIC oncelog::oncelog
  PRIVATE absl::cleanup absl::str_format absl::strings oncelog_deps::rdkafka Threads::Threads)
