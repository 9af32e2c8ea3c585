oncelog_sources(sources .)
add_library(oncelog_disk_state ${sources})
add_library(oncelog::disk_state ALIAS oncelog_disk_state)
oncelog_configure(oncelog_disk_state)
target_include_directories(oncelog_disk_state PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(oncelog_disk_state
  PUBLIC oncelog::oncelog
  PRIVATE absl::str_format oncelog_deps::rocksdb Threads::Threads)
