if(NOT ONCELOG_BUILD_FUZZERS)
  return()
endif()

# oncelog_add_fuzzer(NAME [libraries...]) builds NAME_fuzzer.cc. `./dev fuzz` runs them all.
function(oncelog_add_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  oncelog_configure(${name}_fuzzer)
  target_include_directories(${name}_fuzzer PRIVATE
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN} oncelog::oncelog absl::str_format absl::btree)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

oncelog_add_fuzzer(admin)
oncelog_add_fuzzer(broker oncelog::broker)
oncelog_add_fuzzer(frame)
oncelog_add_fuzzer(log)
oncelog_add_fuzzer(replay oncelog::harness)
oncelog_add_fuzzer(settings)
if(TARGET oncelog::kafka)
  oncelog_add_fuzzer(properties_file oncelog::kafka)
endif()

# These parsers live in programs, so their files are compiled again.
if(ONCELOG_BUILD_TOOL)
  oncelog_sources(sources ${PROJECT_SOURCE_DIR}/src/cli/text)
  oncelog_add_fuzzer(tool_input absl::strings absl::time nlohmann_json::nlohmann_json)
  target_sources(tool_input_fuzzer PRIVATE ${sources})
endif()

oncelog_sources(sources ${PROJECT_SOURCE_DIR}/examples/demo/csv)
oncelog_add_fuzzer(statement absl::strings)
target_sources(statement_fuzzer PRIVATE ${sources})
target_include_directories(statement_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/examples)
