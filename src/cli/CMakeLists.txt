oncelog_sources(sources .)
add_executable(oncelog_cli ${sources})
oncelog_configure(oncelog_cli)
set_target_properties(oncelog_cli PROPERTIES
  OUTPUT_NAME oncelog RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(oncelog_cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(oncelog_cli SYSTEM PRIVATE ${ONCELOG_XXHASH_INCLUDE_DIR})
target_link_libraries(oncelog_cli PRIVATE
  oncelog::oncelog oncelog::broker absl::cleanup absl::cord absl::str_format absl::strings absl::time
  CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)

if(TARGET oncelog::kafka)
  target_compile_definitions(oncelog_cli PRIVATE ONCELOG_HAVE_KAFKA)
  target_link_libraries(oncelog_cli PRIVATE oncelog::kafka)
endif()

# CLI11 runs once, and takes longer to optimise than all the rest takes to compile.
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
