oncelog_sources(sources .)
add_library(oncelog_harness ${sources})
add_library(oncelog::harness ALIAS oncelog_harness)
oncelog_configure(oncelog_harness)
target_include_directories(oncelog_harness PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(oncelog_harness PUBLIC oncelog::oncelog PRIVATE absl::str_format absl::strings)
# It unwinds an app that spins, also in a parent project that builds without exceptions.
target_compile_options(oncelog_harness PRIVATE -fexceptions)
