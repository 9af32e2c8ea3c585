# Kafka's own clients judge the test broker. tests/kafka provides the real one, to compare with.
if(ONCELOG_ONLY_QUICK_TESTS OR NOT TARGET oncelog_kafka)
  return()
endif()

oncelog_build_test(clients oncelog::broker oncelog::kafka)
target_compile_definitions(clients_test PRIVATE
  ONCELOG_BIN_DIR="${PROJECT_BINARY_DIR}/bin" ONCELOG_CLIENTS="${CMAKE_CURRENT_SOURCE_DIR}"
  ONCELOG_KAFKA_TESTS="${PROJECT_SOURCE_DIR}/tests/kafka")
add_test(NAME clients COMMAND clients_test --gtest_filter=-Java.*)
add_test(NAME clients_java COMMAND clients_test --gtest_filter=Java.*)
set_tests_properties(clients_java PROPERTIES LABELS kafka FIXTURES_REQUIRED kafka
  ENVIRONMENT ONCELOG_SHARED_KAFKA=${PROJECT_BINARY_DIR}/kafka)
