if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  message(STATUS "oncelog: the tests of failed allocations are left out of this build, because "
                 "ThreadSanitizer does not let them replace operator new")
elseif(TARGET oncelog_kafka)
  oncelog_add_test(memory oncelog::harness oncelog::kafka oncelog_deps::rdkafka)
  target_compile_definitions(memory_test PRIVATE ONCELOG_WITH_KAFKA)
else()
  oncelog_add_test(memory oncelog::harness)
endif()
