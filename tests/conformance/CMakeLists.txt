oncelog_add_test(conformance)
set_tests_properties(conformance PROPERTIES ENVIRONMENT "GTEST_FILTER=-*/Kafka:*/Broker:Kafka.*")

if(TARGET oncelog_kafka AND NOT ONCELOG_ONLY_QUICK_TESTS)
  target_link_libraries(conformance_test PRIVATE oncelog::broker oncelog::kafka)
  target_compile_definitions(conformance_test PRIVATE
    ONCELOG_KAFKA_TESTS="${PROJECT_SOURCE_DIR}/tests/kafka")
  add_test(NAME conformance_broker COMMAND conformance_test --gtest_filter=*/Broker)
  add_test(NAME conformance_kafka COMMAND conformance_test --gtest_filter=*/Kafka:Kafka.*)
  set_tests_properties(conformance_kafka PROPERTIES LABELS kafka FIXTURES_REQUIRED kafka
    ENVIRONMENT ONCELOG_SHARED_KAFKA=${PROJECT_BINARY_DIR}/kafka)
endif()
