if(NOT TARGET oncelog_cli)
  return()
endif()

oncelog_add_test(cli)
add_dependencies(cli_test oncelog_cli)
target_compile_definitions(cli_test PRIVATE ONCELOG_BIN_DIR="$<TARGET_FILE_DIR:oncelog_cli>")
target_include_directories(cli_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
if(TARGET oncelog_demo)
  add_dependencies(cli_test oncelog_demo)
  target_compile_definitions(cli_test PRIVATE ONCELOG_HAVE_DEMO)
endif()
if(TARGET example_sink)  # examples/CMakeLists.txt warns if it is not.
  oncelog_import_library(sqlite3 sqlite3.h)
  add_dependencies(cli_test example_sink)
  target_compile_definitions(cli_test PRIVATE ONCELOG_SINK_EXAMPLE="$<TARGET_FILE:example_sink>")
  target_link_libraries(cli_test PRIVATE oncelog_deps::sqlite3)
endif()

if(TARGET oncelog_kafka AND NOT ONCELOG_ONLY_QUICK_TESTS)  # tests/kafka provides the broker.
  add_test(NAME cli_kafka COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mirror_kafka.sh
           $<TARGET_FILE:oncelog_cli> ${PROJECT_BINARY_DIR}/kafka)
  set_tests_properties(cli_kafka PROPERTIES LABELS kafka FIXTURES_REQUIRED kafka)
endif()
