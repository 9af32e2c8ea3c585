# Under a sanitizer, tests/app_threads and tests/stream run the harness's code in less time.
if(NOT ONCELOG_ONLY_QUICK_TESTS)
  oncelog_add_test(harness oncelog::harness)
endif()
