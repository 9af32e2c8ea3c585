# `./dev demo`: ../settlement under SIGKILL.
oncelog_sources(sources .)
add_executable(oncelog_demo ${sources})
oncelog_configure(oncelog_demo)
set_target_properties(oncelog_demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(oncelog_demo PRIVATE ..)
target_link_libraries(oncelog_demo PRIVATE oncelog::oncelog absl::str_format absl::strings)
