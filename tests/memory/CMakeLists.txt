if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  message(STATUS "oncelog: the tests of failed allocations are left out of this build, because "
                 "ThreadSanitizer does not let them replace operator new")
else()
  oncelog_add_test(memory oncelog::harness)
endif()
