oncelog_add_test(crash oncelog::harness)
# Unlike other tests, these spend most of their time in the model.
target_compile_options(crash_test PRIVATE -O1)
