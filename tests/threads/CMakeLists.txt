oncelog_add_test(threads oncelog::harness)
# Unlike other tests, these spend much of their time in the model. A sanitizer's build runs few
# histories, for which optimising does not pay.
if(NOT ONCELOG_ONLY_QUICK_TESTS)
  target_compile_options(threads_test PRIVATE -O1)
endif()
