# It judges what the harness finds. For a sanitizer, other tests run the same code in less time.
if(NOT ONCELOG_ONLY_QUICK_TESTS)
  oncelog_add_test(field oncelog::harness)
endif()
